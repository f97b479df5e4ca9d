"""The reader behind `detect`, for your own code too."""

from __future__ import annotations

import atexit
import math
import os
import time
import warnings
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue
from typing import Iterator

from yolo_edge.errors import InputError
from yolo_edge.media.capture import FOURCCS
from yolo_edge.media.feed import Feed
from yolo_edge.media.stream import CSI, V4L2, Stream, Wanted
from yolo_edge.runtime.frames import COLOR_ORDERS, Frame, parse_size
from yolo_edge.runtime.selection import number_within
from yolo_edge.text import without_secrets

PATIENCE = 10.0
POLL_SECONDS = 0.005


@dataclass(frozen=True, eq=False)
class Shot:
    """One frame, which belongs to the caller: `detector(shot.frame, shot.color)`."""

    frame: Frame = field(repr=False)
    color: str
    number: int
    """Counted from 0, dropped frames included."""
    time: float
    """When it was captured, as `time.time()` counts. In a recording, seconds from its start."""
    monotonic: float = field(repr=False)
    """The same as `time.monotonic()` counts, which does not jump when the clock is set."""

    @property
    def size(self) -> tuple[int, int]:
        """The picture's width and height."""
        return COLOR_ORDERS[self.color].size_of(self.frame.shape)


class Camera:
    """A live source's newest frame each time you ask, or every frame of a video file.

    >>> with Camera("csi://0") as camera:
    ...     for shot in camera:
    ...         found = detector(shot.frame, shot.color)

    Args:
        source: a V4L2 camera's number or device, "csi://N", a URL, a GStreamer pipeline or a file.
        size: the width and height to ask a V4L2 or CSI camera for.
        fps: the frame rate to ask it for.
        format: what to ask a V4L2 camera for: yuyv, uyvy, nv12, i420, gray or mjpeg.
        patience: for how many seconds a lost source is opened again, before `InputError`. With
            None that never ends, and a source that is not there yet is waited for too.
    """

    def __init__(
        self,
        source: str | int | os.PathLike[str],
        *,
        size: tuple[int, int] | str | None = None,
        fps: float | None = None,
        format: str | None = None,
        patience: float | None = PATIENCE,
    ) -> None:
        name = os.fspath(source) if isinstance(source, os.PathLike) else str(source)
        if (stream := Stream.named(name)) is None:
            raise InputError(
                f"{without_secrets(name)} is not a camera or a video. Name a camera's number, "
                "csi://0, a URL, a GStreamer pipeline or a video file."
            )
        if patience is not None:
            number_within("patience", patience, 0, math.inf)
        self.name = stream.label
        """For messages. It has no password."""
        self.frames = 0
        """How many you have been given."""
        self.dropped = 0
        """How many were replaced by a newer one before you asked."""
        self.stated_fps: float | None = None
        """The rate that the source states, once it has given a frame."""
        self._first = self._last = 0.0
        self._feed = Feed(stream, _wanted(stream, size, fps, format), patience)
        atexit.register(self.close)

    @property
    def is_live(self) -> bool:
        """A URL or a pipeline is known to be a recording only once it has given a frame."""
        return not self._feed.is_recorded

    @property
    def fps(self) -> float:
        """How many frames a second you have taken, on average."""
        return (self.frames - 1) / (self._last - self._first) if self.frames > 1 else 0.0

    @property
    def reconnections(self) -> int:
        """How many times it was lost."""
        return self._feed.reconnections

    def read(self, timeout: float | None = None) -> Shot | None:
        """A frame that you have not had. None once a video has ended, or after `close`.

        After `timeout` seconds it raises `TimeoutError`, and you may ask again.
        """
        seconds = math.inf if timeout is None else number_within("timeout", timeout, 0, math.inf)
        deadline = time.monotonic() + seconds
        while (shot := self._poll()) is None and not self._is_over():
            if time.monotonic() >= deadline:
                raise TimeoutError(f"{self.name} gave no frame in {timeout:g} seconds.")
            _wait_for(self._feed.bell)
        return shot

    def close(self) -> None:
        """Free the source. It is safe to close twice, or never."""
        atexit.unregister(self.close)
        self._feed.stop()

    def __iter__(self) -> Iterator[Shot]:
        return iter(self.read, None)

    def __enter__(self) -> Camera:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Camera({self.name!r}, {self.frames} frames, {self.dropped} dropped)"

    def _poll(self) -> Shot | None:
        if self._feed.is_spent or (taken := self._feed.take()) is None:
            return None
        (number, grab), now = taken, time.monotonic()
        self._first, self._last, self.stated_fps = self._first or now, now, grab.fps
        self.dropped, self.frames = number - self.frames, self.frames + 1
        moment = grab.seconds if grab.is_recorded else time.time() - (now - grab.seconds)
        return Shot(grab.frame, grab.color, number, moment, grab.seconds)

    def _is_over(self) -> bool:
        """Raises if that is by a failure."""
        if self._feed.is_spent and self._feed.failure is not None:
            raise self._feed.failure
        return self._feed.is_spent


def watch(*cameras: Camera) -> Iterator[tuple[int, Shot]]:
    """Frames from whichever camera has one, in turn, each with that camera's index.

    One that stalls holds up no other, and is opened again for as long as any other gives frames.
    If one fails, that is a warning at once, and the error when the rest have ended.
    """
    bell: SimpleQueue[None] = SimpleQueue()
    feeds = [camera._feed for camera in cameras]
    for feed in feeds:
        feed.bell, feed.others = bell, [other for other in feeds if other is not feed]
    turns, failures, idle = deque(enumerate(cameras)), [], 0
    while turns:
        index, camera = turns.popleft()
        try:
            if (shot := camera._poll()) is None and camera._is_over():
                continue
        except InputError as error:
            failures.append(error)
            if turns:
                warnings.warn(f"{error} The others go on.", RuntimeWarning, stacklevel=2)
            continue
        turns.append((index, camera))
        idle = 0 if shot else idle + 1
        if shot:
            yield index, shot
        elif idle >= len(turns):
            _wait_for(bell)
            idle = 0
    if failures:
        raise failures[0]


def _wait_for(bell: SimpleQueue[None]) -> None:
    with suppress(Empty):
        bell.get(timeout=POLL_SECONDS)


def _wanted(
    stream: Stream, size: tuple[int, int] | str | None, fps: float | None, format: str | None
) -> Wanted:
    wanted = Wanted(
        None if size is None else parse_size("The camera's size", size),
        None if fps is None else number_within("The camera's fps", fps, 0.1, 1000),
        None if format is None else str(format).lower().replace("mjpg", "mjpeg"),
    )
    formats = list(FOURCCS) if stream.kind == V4L2 else ["nv12"]
    if any(wanted) and stream.kind not in (V4L2, CSI):
        raise InputError(
            f"Only a V4L2 or CSI camera can be asked for a size, a rate or a format, and "
            f"{stream.label} is a {stream.kind}. Leave them out."
        )
    if wanted.format not in (None, *formats):
        raise InputError(f"The format is {format!r}; it must be one of {', '.join(formats)}.")
    return wanted
