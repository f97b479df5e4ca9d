"""yolo-edge detect"""

import signal
from contextlib import ExitStack, closing
from itertools import islice, takewhile
from pathlib import Path
from typing import (
    TYPE_CHECKING,
    Callable,
    List,
    Optional,
)

import typer
from typing_extensions import Annotated

from yolo_edge.cli.detection_log import DetectionLog
from yolo_edge.cli.terminal import nobody_is_reading
from yolo_edge.cli.workspace import default_files, only_engine
from yolo_edge.errors import InputError
from yolo_edge.files import check_outputs
from yolo_edge.runtime.detector import DEFAULT_CONF, DEFAULT_IOU, Detector
from yolo_edge.runtime.record import record_path
from yolo_edge.staging import clear_dead_scratch

if TYPE_CHECKING:
    from yolo_edge.data.video import Stream


def detect(
    sources: Annotated[
        List[str],
        typer.Argument(help="Images, folders and videos; or a camera, URL or GStreamer pipeline."),
    ],
    model: Annotated[
        Optional[Path], typer.Option(help="An engine or export. Default: the one in engines/.")
    ] = None,
    conf: Annotated[float, typer.Option(help="Keep scores above this.")] = DEFAULT_CONF,
    iou: Annotated[float, typer.Option(help="NMS overlap limit; 1 is no NMS.")] = DEFAULT_IOU,
    json: Annotated[
        Optional[Path], typer.Option(help="Write the detections here; with video, a line a frame.")
    ] = None,
    save: Annotated[Optional[Path], typer.Option(help="Draw the boxes into this folder.")] = None,
    max_frames: Annotated[
        Optional[int], typer.Option(min=1, help="Stop each video or camera after this many.")
    ] = None,
    device: Annotated[int, typer.Option(min=0, help="The GPU's index.")] = 0,
) -> None:
    """Find objects in images, videos and live sources."""
    from yolo_edge.data.drawing import save_drawing
    from yolo_edge.data.images import read_image
    from yolo_edge.data.sources import check_drawings, drawing_paths, sort_sources

    images, streams = sort_sources(sources, save)
    is_live = any(stream.path is None for stream in streams.values())
    if is_live and len(set(sources)) > 1 and max_frames is None:
        raise InputError(
            "A live source never ends, so give it alone: one `detect` for each. With "
            "--max-frames, several are read in turn."
        )
    drawings = {} if save is None else drawing_paths(images, streams, save)
    chosen_from = [] if model else default_files()
    model = model or only_engine()
    videos = [file for stream in streams.values() for file in stream.files]
    inputs = [model, record_path(model), *chosen_from, *images, *videos]
    check_drawings(drawings.values())
    check_outputs([json, *drawings.values()], inputs)
    with ExitStack() as stack:
        detector = Detector(model, conf=conf, iou=iou, max_detections=None, device=device)
        stack.enter_context(detector)
        log = stack.enter_context(DetectionLog(json, model, as_lines=bool(streams)))
        for folder in {path.parent for path in drawings.values()}:
            clear_dead_scratch(folder)

        def wanted(_: object) -> bool:
            return bool(json or save) or not nobody_is_reading()

        for image in takewhile(wanted, images):
            frame = read_image(image)
            found = detector(frame)
            log.add({"path": str(image), "source": images[image].source}, frame, found)
            if drawings:
                save_drawing(frame, found, drawings[image])
        for index in takewhile(wanted, streams):
            _watch(index, streams[index], detector, log, drawings.get(index), max_frames, wanted)


def _watch(
    index: int,
    stream: "Stream",
    detector: Detector,
    log: DetectionLog,
    video: Optional[Path],
    most: Optional[int],
    wanted: Callable[[object], bool],
) -> None:
    from yolo_edge.data.drawing import draw
    from yolo_edge.data.recording import recording
    from yolo_edge.data.video import Reader

    with ExitStack() as stack:
        # A service manager's stop must finish the video, as Ctrl-C does.
        usual = signal.signal(signal.SIGTERM, signal.default_int_handler)
        stack.callback(signal.signal, signal.SIGTERM, usual)
        frames = stack.enter_context(closing(Reader(stream)))
        recorder = stack.enter_context(recording(video, stream.path is None)) if video else None
        origin = {"path": stream.label, "source": index}
        for shot in takewhile(wanted, islice(frames, most)):
            found = detector(shot.frame)
            if recorder:
                recorder.write(draw(shot.frame, found), shot.fps)
            moment = {"frame": shot.number, "time": round(shot.seconds, 4)}
            log.add({**origin, **moment}, shot.frame, found)
