"""Saving drawn frames as a video. OpenCV hides a failed write, so that is looked for here."""

from __future__ import annotations

import errno
import os
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, Iterator

import cv2

from yolo_edge.errors import InputError
from yolo_edge.media.marks import closing_mark, unfinished_mark
from yolo_edge.runtime.frames import Frame
from yolo_edge.staging import failures_naming, staged

PROBE_BYTES = 1 << 16
RAW_PACKETS = -1  # as CAP_PROP_FORMAT, makes `grab` skip the decoding


@contextmanager
def recording(path: Path, live: bool) -> Iterator[Recorder]:
    """What was recorded before Ctrl-C, or before the source was lost, is kept.

    A live source is written in place, to outlast a power cut. Any other replaces the old video
    only once it is known to be whole.
    """
    stop: BaseException | None = None
    with failures_naming(path), ExitStack() as stack:
        recorder = Recorder(path, live, stack)
        try:
            yield recorder
        except BaseException as error:
            if not (live or isinstance(error, KeyboardInterrupt)):
                raise
            stop = error
        # The first failure is the one to report.
        with suppress(*[OSError] * isinstance(stop, OSError)):
            recorder.finish()
    if stop is not None:
        raise stop


class Recorder:
    """It opens with the first frame, so that a source which gives none replaces nothing."""

    def __init__(self, path: Path, live: bool, stack: ExitStack) -> None:
        self._path, self._live, self._stack = path, live, stack
        self._writer: Any = None
        self._frames = 0

    def write(self, frame: Frame, fps: float) -> None:
        if self._writer is None:
            self._open((frame.shape[1], frame.shape[0]), fps)
        same = frame.shape[1::-1] == self._size
        self._writer.write(frame if same else cv2.resize(frame, self._size))
        self._frames += 1
        with failures_naming(self._path):
            self._check_room()

    def finish(self) -> None:
        if self._writer is None:
            return
        self._writer.release()
        with self._file.open("ab") as file:
            file.write(closing_mark(self._path))
        unfinished_mark(self._path).unlink(missing_ok=True)
        # Reading hours of a live recording again would outlast a service manager's patience.
        if not self._live and (found := _count_frames(self._file)) < self._frames:
            cause = f"it holds {found} of its {self._frames} frames"
            raise OSError(errno.ENOSPC, cause)

    def _open(self, size: tuple[int, int], fps: float) -> None:
        self._size, self._file = size, self._path
        if self._live:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            unfinished_mark(self._path).touch()
            self._path.unlink(missing_ok=True)  # it may be a link to an earlier recording
        else:
            self._file = self._stack.enter_context(staged(self._path))
        codec = cv2.VideoWriter.fourcc(*"mp4v")
        writer = cv2.VideoWriter(str(self._file.absolute()), codec, fps, size)
        if not writer.isOpened():
            raise InputError(
                f"OpenCV cannot write {self._path}. Check the folder's permissions and free space."
            )
        self._writer = writer
        self._stack.callback(writer.release)

    def _check_room(self) -> None:
        """Grow the file and cut it back, to get the error that OpenCV's next write would."""
        with self._file.open("ab", buffering=0) as file:
            size, left = file.tell(), PROBE_BYTES
            try:
                while left:
                    left -= file.write(bytes(left))
            finally:
                os.ftruncate(file.fileno(), size)


def _count_frames(path: Path) -> int:
    capture = cv2.VideoCapture(str(path.absolute()))
    try:
        capture.set(cv2.CAP_PROP_FORMAT, RAW_PACKETS)
        return sum(iter(capture.grab, False))
    finally:
        capture.release()
