"""yolo-edge detect"""

import signal
from contextlib import ExitStack, closing
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Dict, List, Optional, Sequence

import typer
from typing_extensions import Annotated

from yolo_edge.cli.detection_log import DetectionLog
from yolo_edge.cli.workspace import only_engine
from yolo_edge.errors import InputError
from yolo_edge.files import check_writable
from yolo_edge.runtime.detector import DEFAULT_CONF, DEFAULT_IOU, Detector
from yolo_edge.runtime.record import record_path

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
    from yolo_edge.data.video import Stream

    named = {source: Stream.named(source) for source in sources}
    streams = [stream for stream in named.values() if stream]
    if len(named) > 1 and any(stream.path is None for stream in streams):
        raise InputError("A live source never ends, so give it alone: one `detect` for each.")
    images = _images([Path(source) for source in named if not named[source]], save)
    videos = {stream.path or stream.output_name: stream.output_name for stream in streams}
    drawings = {} if save is None else _drawing_paths({**images, **videos}, save)
    model = model or only_engine()
    if json is not None:
        check_writable(json, model, record_path(model), *images, *videos)
    with ExitStack() as stack:
        detector = Detector(model, conf=conf, iou=iou, max_detections=None, device=device)
        stack.enter_context(detector)
        log = stack.enter_context(DetectionLog(json, model, as_lines=bool(streams)))
        for image in images:
            frame = read_image(image)
            found = detector(frame)
            log.add({"path": str(image)}, frame, found)
            if drawings:
                save_drawing(frame, found, drawings[image])
        for stream in streams:
            video = drawings.get(stream.path or stream.output_name)
            _watch(stream, detector, log, video, max_frames)


def _watch(
    stream: "Stream",
    detector: Detector,
    log: DetectionLog,
    video: Optional[Path],
    most: Optional[int],
) -> None:
    from yolo_edge.data.drawing import draw
    from yolo_edge.data.video import Reader, VideoWriter

    with ExitStack() as stack:
        # A service manager's stop must finish the video, as Ctrl-C does.
        usual = signal.signal(signal.SIGTERM, signal.default_int_handler)
        stack.callback(signal.signal, signal.SIGTERM, usual)
        frames = stack.enter_context(closing(Reader(stream)))
        writer = stack.enter_context(closing(VideoWriter(video))) if video else None
        for shot in islice(frames, most):
            found = detector(shot.frame)
            if writer:
                writer.write(draw(shot.frame, found), shot)
            origin = {"path": stream.label, "frame": shot.number, "time": round(shot.seconds, 4)}
            log.add(origin, shot.frame, found)


def _images(sources: Sequence[Path], save: Optional[Path]) -> Dict[Path, Path]:
    """Each image, with its name within its source. Earlier drawings there are left out."""
    from yolo_edge.data.images import images_in, is_image

    images = {}
    for source in sources:
        if source.is_dir():
            inner = save.resolve() if save and source.resolve() in save.resolve().parents else None
            paths = (path for path in images_in(source) if inner not in path.resolve().parents)
            images.update({path: path.relative_to(source) for path in paths})
        elif source.is_file():
            images[source] = Path(source.name if is_image(source) else f"{source.name}.png")
        else:
            raise InputError(
                f"{source} does not exist. Name an image, a folder, a video or a camera."
            )
    return images


def _drawing_paths(images: Dict[Path, Path], folder: Path) -> Dict[Path, Path]:
    originals = {image.resolve() for image in images if image.exists()}
    owners: Dict[Path, Path] = {}
    for image, name in images.items():
        path = folder / name
        if path.resolve() in originals:
            raise InputError(f"Drawing would replace {path}. Choose another folder for --save.")
        if owners.setdefault(path, image) != image:
            raise InputError(
                f"{owners[path]} and {image} would both be drawn as {path}. "
                "Name the folder above them as the source, or run them one at a time."
            )
    return {image: path for path, image in owners.items()}
