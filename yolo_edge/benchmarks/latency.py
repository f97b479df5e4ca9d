"""Frame-to-boxes time, as the caller sees it."""

from __future__ import annotations

import math
import time
from typing import Callable, NamedTuple, Sequence, TypeVar

import numpy as np

from yolo_edge.progress import track

WARM_UP_FRAMES = 5
FRAMES_PER_TURN = 20

T = TypeVar("T")


class Latency(NamedTuple):
    """In milliseconds."""

    p50: float
    p90: float
    p99: float
    first: float  # the runner's first frame, which is otherwise left out with the warm-up
    times: list[float]
    missed: int | None  # frames that ended after the next was due; None when not paced

    def __repr__(self) -> str:
        figures = ", ".join(f"{name}={getattr(self, name):.2f}" for name in self._fields[:4])
        return f"Latency({figures}, missed={self.missed}, frames={len(self.times)})"


class Camera:
    """A clock that ticks at `fps`, or is always ready. Like a camera, it waits for nobody."""

    def __init__(self, fps: float | None) -> None:
        self._fps, self._start, self._tick = fps, time.perf_counter(), -1

    def wait(self) -> float:
        """Sleep until the next frame, and return when the one after it is due."""
        if self._fps is None:
            return math.inf
        now = time.perf_counter() - self._start
        self._tick = max(self._tick + 1, math.ceil(now * self._fps))
        time.sleep(max(self._tick / self._fps - now, 0))
        return self._start + (self._tick + 1) / self._fps


def measure(
    runners: Sequence[Callable[[T], object]],
    frames: Sequence[T],
    turns: int,
    fps: float | None = None,
) -> list[Latency]:
    """The runners take turns, so that drift in clocks and load falls on all alike."""
    times: list[list[float]] = [[] for _ in runners]
    firsts: dict[int, float] = {}
    missed = [0] * len(runners)
    camera = Camera(fps)
    for turn in track(range(turns), "Timing"):
        for place, runner in enumerate(runners):
            # Each later turn starts with one frame that refills the caches.
            for index in range(-1 if turn else -WARM_UP_FRAMES, FRAMES_PER_TURN):
                frame, deadline = frames[index % len(frames)], camera.wait()
                start = time.perf_counter()
                runner(frame)
                end = time.perf_counter()
                firsts.setdefault(place, 1000 * (end - start))
                if index >= 0:
                    times[place].append(1000 * (end - start))
                    missed[place] += end > deadline
    latencies = []
    for place, taken in enumerate(times):
        p50, p90, p99 = np.percentile(taken, (50, 90, 99)).tolist()
        latencies.append(
            Latency(p50, p90, p99, firsts[place], taken, missed[place] if fps else None)
        )
    return latencies
