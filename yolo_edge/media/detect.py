"""Running a detector over images, videos and live sources, and saving what it finds."""

from __future__ import annotations

import signal
import time
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable, Dict, Mapping, NamedTuple, Sequence

from yolo_edge.artifact.record import record_path
from yolo_edge.artifact.workspace import default_files, only_engine
from yolo_edge.errors import InputError
from yolo_edge.files import check_outputs
from yolo_edge.media.detection_log import STDOUT, DetectionLog
from yolo_edge.media.drawing import save_drawing
from yolo_edge.media.images import read_image
from yolo_edge.media.prefetch import read_ahead
from yolo_edge.media.sources import check_drawings, drawing_paths, sort_sources
from yolo_edge.media.stream import CSI, V4L2, Stream
from yolo_edge.progress import say
from yolo_edge.runtime.detections import Detections
from yolo_edge.runtime.detector import Detector
from yolo_edge.runtime.selection import class_numbers
from yolo_edge.staging import clear_dead_scratch
from yolo_edge.text import counted

if TYPE_CHECKING:
    from yolo_edge.media.camera import Camera

# A frame's `path`, `source`, `width` and `height`; in a video, also its number and its times.
Origin = Dict[str, Any]
Report = Callable[[Origin, Detections], bool]


class Watching(NamedTuple):
    """What holds for every video and live source."""

    detector: Detector
    drawings: Mapping[Any, Path]
    asked: Mapping[str, Any]  # of each camera
    max_frames: int | None
    report: Report


def detect_in(
    sources: Sequence[str],
    model: Path | None,
    *,
    settings: Mapping[str, Any],
    classes: Sequence[str],
    asked: Mapping[str, Any],
    json: Path | None,
    save: Path | None,
    max_frames: int | None,
    on_frame: Report,
) -> None:
    """`on_frame` returns whether it wants more. Files that were asked for are finished anyway.

    `settings` are for the `Detector`, and `asked` for each V4L2 or CSI `Camera`.
    """
    images, streams = sort_sources(sources, save)
    has_camera = any(stream.kind in (V4L2, CSI) for stream in streams.values())
    if not has_camera and any(value is not None for value in asked.values()):
        raise InputError("The --camera options are for a V4L2 or CSI camera. Leave them out.")
    drawings = {} if save is None else drawing_paths(images, streams, save)
    chosen_from = [] if model else default_files()
    model, json_file = model or only_engine(), None if json == STDOUT else json
    videos = [file for stream in streams.values() for file in stream.files]
    inputs = [model, record_path(model), *chosen_from, *images, *videos]
    check_drawings(drawings.values())
    check_outputs([json_file, *drawings.values()], inputs)
    detector = Detector(model, max_detections=None, **settings)
    with detector, DetectionLog(json, model, as_lines=bool(streams)) as log:
        detector.classes = _chosen_classes(classes, detector.names)
        for folder in {path.parent for path in drawings.values()}:
            clear_dead_scratch(folder)

        def report(origin: Origin, found: Detections) -> bool:
            log.add(origin, found)
            return on_frame(origin, found) or bool(json_file or save)

        for (path, image), frame in zip(images.items(), read_ahead(read_image, list(images))):
            found = detector(frame)
            if drawings:
                save_drawing(frame, found, drawings[path])
            size = {"width": frame.shape[1], "height": frame.shape[0]}
            if not report({"path": str(path), "source": image.source, **size}, found):
                return
        # Each file in its turn, and then the live sources together, as they never end.
        groups = [{index: stream} for index, stream in streams.items() if stream.path]
        groups.append({index: stream for index, stream in streams.items() if not stream.path})
        watching = Watching(detector, drawings, asked, max_frames, report)
        for group in filter(None, groups):
            if not _watch(group, watching):
                return


def _chosen_classes(given: Sequence[str], names: Sequence[str]) -> tuple[int, ...] | None:
    """Each is a name, a number, or several of those with commas between."""
    known = {name.casefold() for name in names}
    words = [
        x.strip()
        for text in given
        for x in ([text] if text.casefold() in known else text.split(","))
    ]
    chosen = [int(x) if x.isdecimal() and x.casefold() not in known else x for x in words]
    return class_numbers(chosen, names) if given else None


def _watch(streams: Mapping[int, Stream], watching: Watching) -> bool:
    """False if the report stopped it."""
    # Pictures alone need no FFmpeg, which takes a while to load.
    from yolo_edge.media.camera import Camera, watch
    from yolo_edge.media.recording import recording

    indices, start = list(streams), time.monotonic()
    with ExitStack() as stack:
        # A service manager's stop must finish the video, as Ctrl-C does.
        usual = signal.signal(signal.SIGTERM, signal.default_int_handler)
        stack.callback(signal.signal, signal.SIGTERM, usual)
        cameras: list[Camera] = []
        stack.callback(_summarise, indices, cameras)
        for stream in streams.values():
            asked = watching.asked if stream.kind in (V4L2, CSI) else {}
            cameras.append(stack.enter_context(Camera(stream.address, **asked)))
        recorders = {
            index: stack.enter_context(recording(watching.drawings[index], stream.path is None))
            for index, stream in streams.items()
            if watching.drawings
        }
        for place, shot in watch(*cameras):
            index, camera = indices[place], cameras[place]
            found = watching.detector(shot.frame, shot.color)
            if recorders:
                recorders[index].write(shot, found, camera.stated_fps or 0)
            origin = {"path": camera.name, "source": index, "frame": shot.number}
            origin["time"] = round(shot.monotonic - start * camera.is_live, 4)
            if camera.is_live:
                origin["timestamp"] = round(shot.time, 4)
            if not watching.report({**origin, **dict(zip(("width", "height"), shot.size))}, found):
                return False
            if camera.frames == watching.max_frames:
                camera.close()
    return True


def _summarise(indices: Sequence[int], cameras: Sequence[Camera]) -> None:
    for index, camera in zip(indices, cameras):
        if camera.frames:
            say(
                f"Source {index}, {camera.name}: {counted(camera.frames, 'frame')}, "
                f"{camera.fps:.1f} frames a second, {camera.dropped} dropped."
            )
