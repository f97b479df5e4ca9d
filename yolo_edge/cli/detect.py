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
            help="Images, folders and videos; or a camera's number, a URL or a GStreamer pipeline."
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
    json: Annotated[
        Optional[Path],
        typer.Option(help="Write the detections to this file. A video gets a line for each frame."),
    ] = None,
    save: Annotated[
        Optional[Path], typer.Option(help="Save copies with the boxes drawn on, in this folder.")
    ] = None,
    max_frames: Annotated[
        Optional[int], typer.Option(min=1, help="Stop each video or camera after this many frames.")
    ] = None,
    device: Annotated[int, typer.Option(min=0, help="The index of the GPU to use.")] = 0,
) -> None:
    """Find objects in images, videos and live sources."""
    from yolo_edge.media.detect import detect_in

    detect_in(
        sources,
        model,
        conf=conf,
        iou=iou,
        json=json,
        save=save,
        max_frames=max_frames,
        device=device,
        on_frame=_print_frame,
    )


def _print_frame(origin: Mapping[str, Any], found: Detections) -> bool:
    counts = ", ".join(f"{n} {name}" for name, n in Counter(found.class_names).items())
    number = f" frame {origin['frame']}" if "frame" in origin else ""
    show(f"{origin['path']}{number}: {counts or 'nothing'}")
    return not nobody_is_reading()
