"""yolo-edge detect"""

from collections import Counter
from pathlib import Path
from typing import Any, List, Mapping, Optional

import typer
from typing_extensions import Annotated

from yolo_edge.cli.terminal import nobody_is_reading, show
from yolo_edge.runtime.detections import Detections
from yolo_edge.runtime.detector import DEFAULT_IOU


def detect(
    sources: Annotated[
        List[str],
        typer.Argument(
            help="Images, folders and videos; and any cameras, each as its number, csi://N, a URL "
            "or a GStreamer pipeline."
        ),
    ],
    model: Annotated[
        Optional[Path],
        typer.Option(help="The engine or export to run. Default: the one engine in engines/."),
    ] = None,
    conf: Annotated[
        Optional[float],
        typer.Option(
            help="Keep the detections whose score is above this. Default: the model's, else 0.2."
        ),
    ] = None,
    iou: Annotated[
        float,
        typer.Option(
            help="Drop a box that overlaps a better one of its class by more than this. "
            "1 keeps them all."
        ),
    ] = DEFAULT_IOU,
    classes: Annotated[
        Optional[List[str]],
        typer.Option(metavar="NAME,...", help="Keep only these classes, by name or number."),
    ] = None,
    json: Annotated[
        Optional[Path],
        typer.Option(
            help="Write the detections to this file, or with - to stdout. A video gets a line "
            "for each frame."
        ),
    ] = None,
    save: Annotated[
        Optional[Path], typer.Option(help="Save copies with the boxes drawn on, in this folder.")
    ] = None,
    max_frames: Annotated[
        Optional[int], typer.Option(min=1, help="Stop each video or camera after this many frames.")
    ] = None,
    camera_size: Annotated[
        Optional[str], typer.Option(metavar="WxH", help="The size to ask a V4L2 or CSI camera for.")
    ] = None,
    camera_fps: Annotated[
        Optional[float], typer.Option(help="The frame rate to ask a V4L2 or CSI camera for.")
    ] = None,
    camera_format: Annotated[
        Optional[str],
        typer.Option(help="What to ask a V4L2 camera for: yuyv, uyvy, nv12, i420, gray or mjpeg."),
    ] = None,
    threads: Annotated[
        Optional[int],
        typer.Option(min=1, help="How many threads run a model on the CPU. Default: one a core."),
    ] = None,
    device: Annotated[int, typer.Option(min=0, help="The index of the GPU to use.")] = 0,
) -> None:
    """Find objects in images, videos and live sources."""
    from yolo_edge.media.detect import detect_in
    from yolo_edge.media.detection_log import STDOUT

    detect_in(
        sources,
        model,
        settings={"conf": conf, "iou": iou, "threads": threads, "device": device},
        classes=classes or (),
        asked={"size": camera_size, "fps": camera_fps, "format": camera_format},
        json=json,
        save=save,
        max_frames=max_frames,
        on_frame=(lambda *_: not nobody_is_reading()) if json == STDOUT else _print_frame,
    )


def _print_frame(origin: Mapping[str, Any], found: Detections) -> bool:
    counts = ", ".join(f"{n} {name}" for name, n in Counter(found.class_names).items())
    number = f" frame {origin['frame']}" if "frame" in origin else ""
    show(f"{origin['path']}{number}: {counts or 'nothing'}")
    return not nobody_is_reading()
