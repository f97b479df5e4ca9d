"""GStreamer pipelines as text. OpenCV does not say which format one gives, so the text must."""

from __future__ import annotations

import re
from fractions import Fraction
from pathlib import Path

from yolo_edge.errors import InputError

COLORS = {
    "BGR": "bgr",
    "BGRx": "bgra",
    "BGRA": "bgra",
    "RGBx": "rgba",
    "RGBA": "rgba",
    "GRAY8": "gray",
    "YUY2": "yuyv",
    "UYVY": "uyvy",
    "NV12": "nv12",
    "I420": "i420",
}
CSI_SIZE, CSI_FPS = (1280, 720), 30
ELEMENT = re.compile(r"""(?:"[^"]*"|'[^']*'|[^!])+""")
RAW_FORMAT = re.compile(r"video/x-raw\s*,[^;]*?\bformat\s*=\s*(?:\(\w+\))?\s*(\w+)")
PASSES_ON = ("queue", "identity", "videorate", "videoscale", "videoflip", "videocrop")
FILE = re.compile(r"""location\s*=\s*(?:"([^"]*)"|'([^']*)'|(\S+))|uri\s*=\W*file://([^\s"']+)""")


def csi_pipeline(address: str, size: tuple[int, int] | None, fps: float | None) -> str:
    """The Jetson's camera, copied out of its own memory as NV12."""
    sensor = re.fullmatch(r"(?i)csi://(\d{1,3})/?", address)
    if sensor is None:
        raise InputError("A CSI camera is named by its number alone, as in csi://0.")
    (width, height), rate = size or CSI_SIZE, Fraction(fps or CSI_FPS).limit_denominator(1001)
    return (
        f"nvarguscamerasrc sensor-id={sensor[1]} ! video/x-raw(memory:NVMM),format=NV12,"
        f"width={width},height={height},framerate={rate.numerator}/{rate.denominator} ! "
        "nvvidconv ! video/x-raw,format=NV12 ! appsink drop=true max-buffers=1 sync=false"
    )


def with_known_color(pipeline: str) -> tuple[str, str]:
    """The pipeline and its colour order. One that names no format of ours is made to convert."""
    elements = [element.strip() for element in ELEMENT.findall(pipeline)]
    sink = next((n for n, x in enumerate(elements) if x.startswith("appsink")), None)
    if sink is None:
        raise InputError("A GStreamer pipeline needs an appsink. End it with: ! appsink")
    for element in elements[sink::-1]:
        if (named := RAW_FORMAT.search(element)) and named[1] in COLORS:
            return pipeline, COLORS[named[1]]
        if named or not element.startswith(("appsink", "video/x-raw", "capsfilter", *PASSES_ON)):
            break
    # A Jetson's converter gives BGRx in hardware, which videoconvert then only passes on.
    name = "BGRx" if "nvvid" in pipeline else "BGR"
    elements[sink:sink] = ["videoconvert", f"video/x-raw,format={name}"]
    return " ! ".join(elements), COLORS[name]


def files_in(pipeline: str) -> list[Path]:
    return [Path("".join(groups)) for groups in FILE.findall(pipeline)]
