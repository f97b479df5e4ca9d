"""Running a detector over images, videos and live sources, and saving what it finds."""

from __future__ import annotations

import signal
from contextlib import ExitStack, closing
from itertools import islice
from pathlib import Path
from typing import Any, Callable, Dict, Sequence

from yolo_edge.artifact.record import record_path
from yolo_edge.artifact.workspace import default_files, only_engine
from yolo_edge.errors import InputError
from yolo_edge.files import check_outputs
from yolo_edge.media.detection_log import DetectionLog
from yolo_edge.media.drawing import draw, save_drawing
from yolo_edge.media.images import read_image
from yolo_edge.media.recording import recording
from yolo_edge.media.sources import check_drawings, drawing_paths, sort_sources
from yolo_edge.media.video import Reader, Stream
from yolo_edge.runtime.detections import Detections
from yolo_edge.runtime.detector import Detector
from yolo_edge.runtime.frames import Frame
from yolo_edge.staging import clear_dead_scratch

Origin = Dict[str, Any]  # a frame's `path` and `source`; for a video, also `frame` and `time`


def detect_in(
    sources: Sequence[str],
    model: Path | None,
    *,
    conf: float | None,
    iou: float,
    json: Path | None,
    save: Path | None,
    max_frames: int | None,
    device: int,
    on_frame: Callable[[Origin, Detections], bool],
) -> None:
    """`on_frame` returns whether it wants more. Files that were asked for are finished anyway."""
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
    detector = Detector(model, conf=conf, iou=iou, max_detections=None, device=device)
    with detector, DetectionLog(json, model, as_lines=bool(streams)) as log:
        for folder in {path.parent for path in drawings.values()}:
            clear_dead_scratch(folder)

        def report(origin: Origin, frame: Frame, found: Detections) -> bool:
            log.add(origin, frame, found)
            return on_frame(origin, found) or bool(json or save)

        for path, image in images.items():
            frame = read_image(path)
            found = detector(frame)
            if drawings:
                save_drawing(frame, found, drawings[path])
            if not report({"path": str(path), "source": image.source}, frame, found):
                return
        for index, stream in streams.items():
            if not _watch(index, stream, detector, drawings.get(index), max_frames, report):
                return


def _watch(
    index: int,
    stream: Stream,
    detector: Detector,
    video: Path | None,
    max_frames: int | None,
    report: Callable[[Origin, Frame, Detections], bool],
) -> bool:
    """False if `report` stopped it."""
    with ExitStack() as stack:
        # A service manager's stop must finish the video, as Ctrl-C does.
        usual = signal.signal(signal.SIGTERM, signal.default_int_handler)
        stack.callback(signal.signal, signal.SIGTERM, usual)
        frames = stack.enter_context(closing(Reader(stream)))
        recorder = stack.enter_context(recording(video, stream.path is None)) if video else None
        origin = {"path": stream.label, "source": index}
        for shot in islice(frames, max_frames):
            found = detector(shot.frame)
            if recorder:
                recorder.write(draw(shot.frame, found), shot.fps)
            moment = {"frame": shot.number, "time": round(shot.seconds, 4)}
            if not report({**origin, **moment}, shot.frame, found):
                return False
    return True
