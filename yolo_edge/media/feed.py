"""A source read on other threads: opened, watched for silence, and opened again when lost."""

from __future__ import annotations

import statistics
import threading
import time
from collections import deque
from contextlib import closing, suppress
from contextvars import copy_context
from queue import Empty, SimpleQueue
from typing import Callable, Generator

import av

from yolo_edge.errors import InputError, YoloEdgeError
from yolo_edge.media import stream as streams
from yolo_edge.media.capture import read_camera
from yolo_edge.media.stream import FILE, URL, Grab, Stream, Wanted
from yolo_edge.media.video import read_video
from yolo_edge.progress import say

READ_AHEAD = 2  # frames of a recording
TICK = 0.05  # seconds between looks at whether to stop
# A frame this close to being replaced, as a share of the period, gives way to the next.
NEARLY_DUE = 0.25
LONGEST_PERIOD = 1.0


class Feed:
    """The reader's side uses only deques and C queues, which Ctrl-C cannot leave locked."""

    def __init__(self, stream: Stream, wanted: Wanted, patience: float | None) -> None:
        self.stream, self._wanted, self._patience = stream, wanted, patience
        self.bell: SimpleQueue[None] = SimpleQueue()  # rung for each frame, and at the end
        self.others: list[Feed] = []  # while any of them delivers, patience has no end
        self.failure: Exception | None = None
        self.has_ended, self.is_recorded, self.reconnections = False, stream.kind == FILE, 0
        self._waiting: deque[tuple[int, Grab]] = deque()
        self._room: SimpleQueue[None] = SimpleQueue()
        self._count, self._arrived, self._period, self._cause = 0, 0.0, 0.0, ""
        self._gaps: deque[float] = deque(maxlen=9)  # between the latest frames
        self._is_stopping = False
        self._reader: threading.Thread | None = None
        self._supervisor = _thread_for(self._supervise, self._open())
        self._supervisor.start()

    @property
    def is_delivering(self) -> bool:
        return not self.has_ended and time.monotonic() - self._arrived < streams.TIMEOUT

    @property
    def is_spent(self) -> bool:
        return self._is_stopping or (self.has_ended and not self._waiting)

    def take(self) -> tuple[int, Grab] | None:
        """A frame and its number, if one is ready."""
        age = time.monotonic() - self._arrived
        if not self.is_recorded and abs(age - self._period) < NEARLY_DUE * self._period:
            return None
        with suppress(IndexError):
            taken = self._waiting.popleft()
            _ring(self._room)
            return taken
        return None

    def stop(self) -> None:
        self._is_stopping = True
        self._supervisor.join()
        reader, self._reader = self._reader, None
        if reader is not None:
            # A camera must be free for its next user. A silent URL is not worth waiting for.
            reader.join((0.1 if self.stream.kind == URL else 1.2) * streams.TIMEOUT)

    def _open(self) -> Generator[Grab, None, None]:
        if self.stream.kind in (FILE, URL):
            return read_video(self.stream)
        return read_camera(self.stream, self._wanted)

    def _supervise(self, grabs: Generator[Grab, None, None]) -> None:
        lost_at: float | None = None
        while True:
            before = self._count
            self._read_until_silent(grabs)
            if self._is_stopping or self.failure or (self.is_recorded and self._count):
                break
            if self._count > before:
                say(f"{self.stream.label} was lost; opening it again.")
                self.reconnections += 1
                lost_at = time.monotonic()
            if self._gives_up(lost_at):
                self.failure = self._loss()
                break
            if not self._pause(streams.TIMEOUT / 10):
                break
            grabs = self._open()
        self.has_ended = True
        _ring(self.bell)

    def _read_until_silent(self, grabs: Generator[Grab, None, None]) -> None:
        """On a thread of its own, since a lost camera can block OpenCV for ever."""
        opened = time.monotonic()
        self._reader = reader = _thread_for(self._read, grabs)
        reader.start()
        while reader.is_alive() and not self._is_stopping:
            silence = time.monotonic() - max(opened, self._arrived)
            if not self.is_recorded and silence > 2 * streams.TIMEOUT:
                self._reader = None
                return
            reader.join(TICK)

    def _read(self, grabs: Generator[Grab, None, None]) -> None:
        try:
            with closing(grabs):
                for grab in grabs:
                    if self._is_stopping or self._reader is not threading.current_thread():
                        return
                    self._offer(grab)
        except av.FFmpegError as error:
            self._cause = f" ({error.strerror})"  # the whole error would repeat a password
            if self.is_recorded and self._count:
                self.failure = InputError(
                    f"{self.stream.label} cannot be read past frame {self._count}{self._cause}. "
                    "Check its disk or its connection."
                )
        except YoloEdgeError as error:
            self.failure = error
        except Exception as error:  # it belongs to whoever reads the frames
            self.failure = InputError(f"{self.stream.label} failed ({type(error).__name__}).")
            self.failure.__cause__ = error

    def _offer(self, grab: Grab) -> None:
        self.is_recorded = grab.is_recorded
        while grab.is_recorded and len(self._waiting) >= READ_AHEAD and not self._is_stopping:
            with suppress(Empty):
                self._room.get(timeout=TICK)
        if not grab.is_recorded:
            self._waiting.clear()
        now = time.monotonic()
        if self._count:
            self._gaps.append(min(now - self._arrived, LONGEST_PERIOD))
            self._period = statistics.median_high(self._gaps)
        self._arrived = now
        self._waiting.append((self._count, grab))
        self._count += 1
        _ring(self.bell)

    def _gives_up(self, lost_at: float | None) -> bool:
        has_company = any(other.is_delivering for other in self.others)
        if self._patience is None or (lost_at is not None and has_company):
            return self.is_recorded
        return lost_at is None or time.monotonic() - lost_at >= self._patience

    def _loss(self) -> InputError:
        label = self.stream.label
        if self._count:
            return InputError(f"{label} was lost, and did not come back. Check its connection.")
        return InputError(
            f"{label} gives no frames{self._cause}. Check its name, that it is whole or connected, "
            "and that no other program holds it."
        )

    def _pause(self, seconds: float) -> bool:
        """False if it was told to stop."""
        end = time.monotonic() + seconds
        while time.monotonic() < end and not self._is_stopping:
            time.sleep(TICK)
        return not self._is_stopping


def _thread_for(work: Callable[..., None], *arguments: object) -> threading.Thread:
    """It shows remarks if its maker does."""
    return threading.Thread(target=copy_context().run, args=(work, *arguments), daemon=True)


def _ring(bell: SimpleQueue[None]) -> None:
    if bell.empty():
        bell.put(None)
