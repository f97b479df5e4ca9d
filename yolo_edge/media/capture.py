"""Cameras and GStreamer pipelines through OpenCV, whose JetPack build knows the Jetson's own."""

from __future__ import annotations

import math
import time
import warnings
from itertools import count
from typing import Any, Generator

import cv2

from yolo_edge.errors import InputError, SetupError
from yolo_edge.media import pipelines
from yolo_edge.media.stream import CSI, V4L2, Grab, Stream, Wanted, stated_fps
from yolo_edge.runtime.frames import COLOR_ORDERS

FOURCCS = {
    "yuyv": "YUYV",
    "uyvy": "UYVY",
    "nv12": "NV12",
    "i420": "YU12",
    "gray": "GREY",
    "mjpeg": "MJPG",
}
OLDEST_STAMP = 2.0  # seconds; an older one is by some other clock


def read_camera(stream: Stream, wanted: Wanted) -> Generator[Grab, None, None]:
    """Checks the source now, and opens it at the first frame."""
    # Its messages would repeat a pipeline's password.
    getattr(getattr(cv2.utils, "logging", cv2), "setLogLevel")(0)  # noqa: B009  (it has moved)
    if stream.kind == V4L2:
        return _read_v4l2(stream, wanted)
    pipeline = stream.address
    if stream.kind == CSI:
        pipeline = pipelines.csi_pipeline(pipeline, wanted.size, wanted.fps)
    pipeline, color = pipelines.with_known_color(pipeline)
    if not cv2.videoio_registry.hasBackend(cv2.CAP_GSTREAMER):
        raise SetupError(
            "This OpenCV has no GStreamer: pip's builds lack it. Use JetPack's or your "
            "distribution's, in a venv made with --system-site-packages."
        )
    return _read_pipeline(stream, pipeline, color)


def _read_pipeline(stream: Stream, pipeline: str, color: str) -> Generator[Grab, None, None]:
    capture, order = cv2.VideoCapture(pipeline, cv2.CAP_GSTREAMER), COLOR_ORDERS[color]
    try:
        is_recorded = capture.get(cv2.CAP_PROP_FRAME_COUNT) > 0
        fps = stated_fps(capture.get(cv2.CAP_PROP_FPS))
        for number in count():
            frame: Any = capture.read()[1]
            if frame is None:
                return
            if frame.shape != order.frame_shape(*order.size_of(frame.shape)[::-1]):
                raise InputError(
                    f"The {stream.label} names {color} frames, but OpenCV gives {frame.shape}. End "
                    "it with: videoconvert ! video/x-raw,format=BGR ! appsink"
                )
            yield Grab(
                frame, color, number / fps if is_recorded else time.monotonic(), is_recorded, fps
            )
    finally:
        capture.release()


def _read_v4l2(stream: Stream, wanted: Wanted) -> Generator[Grab, None, None]:
    # Left to choose, JetPack's OpenCV would open it through GStreamer.
    address: Any = int(stream.address) if stream.address.isdigit() else stream.address
    capture = cv2.VideoCapture(address, cv2.CAP_V4L2)
    try:
        if not capture.isOpened():
            return
        given = _ask_for(capture, wanted)
        _compare(stream, wanted, given)
        assert given.size is not None
        color = given.format if given.format in COLOR_ORDERS else "bgr"
        if color != "bgr" and not capture.set(cv2.CAP_PROP_CONVERT_RGB, 0):
            color = "bgr"
        frame: Any
        while (frame := capture.read()[1]) is not None:
            if color != "bgr":  # its shape depends on OpenCV's version
                shape = COLOR_ORDERS[color].frame_shape(*given.size[::-1])
                if frame.size != math.prod(shape):
                    capture.set(cv2.CAP_PROP_CONVERT_RGB, 1)
                    color = "bgr"
                    continue
                frame = frame.reshape(shape)
            now, stamp = time.monotonic(), capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            seconds = stamp if 0 <= now - stamp < OLDEST_STAMP else now
            yield Grab(frame, color, seconds, False, stated_fps(given.fps))
    finally:
        capture.release()


def _ask_for(capture: Any, wanted: Wanted) -> Wanted:
    """Returns what the camera has agreed to. The format limits the sizes, and those the rates."""
    if wanted.format:
        capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*FOURCCS[wanted.format]))
    sides = cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT
    for side, pixels in zip(sides, wanted.size or ()):
        capture.set(side, pixels)
    if wanted.fps:
        capture.set(cv2.CAP_PROP_FPS, wanted.fps)
    width, height, code = (int(capture.get(name)) for name in (*sides, cv2.CAP_PROP_FOURCC))
    format = next((x for x, c in FOURCCS.items() if cv2.VideoWriter.fourcc(*c) == code), "another")
    return Wanted((width, height), capture.get(cv2.CAP_PROP_FPS), format)


def _compare(stream: Stream, wanted: Wanted, given: Wanted) -> None:
    if wanted.fps and given.fps and math.isclose(wanted.fps, given.fps, rel_tol=0.01):
        given = given._replace(fps=wanted.fps)
    for name, asked, got in zip(Wanted._fields, wanted, given):
        if asked is not None and asked != got:
            warnings.warn(
                f"Camera {stream.label} has no {name} {asked} here, and gives {got}. "
                "`v4l2-ctl --list-formats-ext` shows what it offers.",
                RuntimeWarning,
                stacklevel=1,
            )
