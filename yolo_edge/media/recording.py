"""Saving drawn frames as a video, each at its own time."""

from __future__ import annotations

import os
from contextlib import ExitStack, contextmanager, suppress
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any, Iterator

import av
import cv2
import numpy as np

from yolo_edge.errors import InputError
from yolo_edge.media.camera import Shot
from yolo_edge.media.drawing import draw
from yolo_edge.media.marks import closing_mark, unfinished_mark
from yolo_edge.runtime.detections import Detections
from yolo_edge.staging import failures_naming, staged
from yolo_edge.threads import Job, Worker

# Ticks a second. MPEG-4 allows up to 65,535, and Matroska keeps milliseconds.
MP4_TICKS, MATROSKA_TICKS, MOST_TICKS = 60_000, 1000, 65_535
QUALITY = {"qmin": "3", "qmax": "3"}
MOST_SIDE = 8190  # MPEG-4's
AS_IT_COMES = {"cluster_time_limit": "500", "flush_packets": "1"}


@contextmanager
def recording(path: Path, live: bool) -> Iterator[Recorder]:
    """What was recorded before Ctrl-C, or before the source was lost, is kept.

    A live source is written in place, to outlast a power cut. Any other replaces the old video
    only once it is known to be whole.
    """
    stop: BaseException | None = None
    with ExitStack() as stack:
        recorder = Recorder(path, live, stack)
        try:
            yield recorder
        except BaseException as error:
            if not (live or isinstance(error, KeyboardInterrupt)):
                raise
            stop = error
        # The first failure is the one to report.
        with suppress(*[OSError] * isinstance(stop, OSError)), failures_naming(path):
            recorder.finish()
    if stop is not None:
        raise stop


class Recorder:
    """It opens with the first frame, so that a source which gives none replaces nothing.

    A frame is drawn and encoded on another thread, while the next is detected.
    """

    def __init__(self, path: Path, live: bool, stack: ExitStack) -> None:
        self._path, self._live, self._stack = path, live, stack
        self._container: Any = None
        self._worker = Worker()
        self._job: Job[None] | None = None

    def write(self, shot: Shot, found: Detections, fps: float) -> None:
        with failures_naming(self._path):
            if self._container is None:
                self._open(shot, fps)
            self._finish_frame()
            self._job = self._worker.submit(partial(self._encode, shot, found))

    def finish(self) -> None:
        if self._container is None:
            return
        self._finish_frame()
        with _as_os_errors():
            self._container.mux(self._video.encode(None))
            self._container.close()
        with self._file.open("ab") as file:
            file.write(closing_mark(self._path))
        unfinished_mark(self._path).unlink(missing_ok=True)

    def _finish_frame(self) -> None:
        job, self._job = self._job, None
        if job is not None:
            job.result()

    def _open(self, shot: Shot, fps: float) -> None:
        self._file, suffix = self._path, self._path.suffix.lower()
        width, height = shot.size
        if max(width, height) > MOST_SIDE:
            raise InputError(f"A saved video has at most {MOST_SIDE} pixels a side. Omit --save.")
        if self._live:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            unfinished_mark(self._path).touch()
            self._path.unlink(missing_ok=True)  # it may be a link to an earlier recording
        else:
            self._file = self._stack.enter_context(staged(self._path))
        period = Fraction(1 / fps).limit_denominator(MOST_TICKS)
        # AVI has no stamps: every tick takes room in the file, even one with no frame.
        ticks = MATROSKA_TICKS if suffix == ".mkv" else MP4_TICKS
        self._tick = period if suffix == ".avi" else Fraction(1, ticks)
        self._start, self._last_stamp = shot.monotonic, -1
        options = AS_IT_COMES if self._live else {}
        self._container = av.open(os.fspath(self._file.absolute()), "w", options=options)
        self._stack.callback(self._abandon)
        self._video = video = self._container.add_stream("mpeg4", 1 / period, options=QUALITY)
        codec = video.codec_context
        codec.width, codec.height = self._size = width + width % 2, height + height % 2
        video.time_base = codec.time_base = self._tick

    def _encode(self, shot: Shot, found: Detections) -> None:
        picture: Any = draw(shot.frame, found, shot.color)
        spare = np.subtract(self._size, shot.size)
        if spare.any() and set(spare) <= {0, 1}:  # colour planes need even sides
            picture = np.pad(picture, [(0, spare[1]), (0, spare[0]), (0, 0)], "edge")
        elif spare.any():
            picture = cv2.resize(picture, self._size)
        planes: Any = cv2.cvtColor(picture, cv2.COLOR_BGR2YUV_I420)
        frame = av.VideoFrame.from_ndarray(planes, "yuv420p")
        stamp = round((shot.monotonic - self._start) / self._tick)
        self._last_stamp = max(stamp, self._last_stamp + 1)
        frame.pts, frame.time_base = self._last_stamp, self._tick
        with _as_os_errors():
            self._container.mux(self._video.encode(frame))

    def _abandon(self) -> None:
        self._worker.stop()
        with suppress(av.FFmpegError):
            self._container.close()


@contextmanager
def _as_os_errors() -> Iterator[None]:
    """PyAV's own cannot be given the name of the file."""
    try:
        yield
    except av.FFmpegError as error:
        raise OSError(error.errno, error.strerror) from error
