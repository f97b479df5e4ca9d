"""Frame-to-boxes time, as the caller sees it."""

from __future__ import annotations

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


def measure(
    runners: Sequence[Callable[[T], object]], frames: Sequence[T], turns: int
) -> list[Latency]:
    """The runners take turns, so that drift in clocks and load falls on all alike."""
    times: list[list[float]] = [[] for _ in runners]
    for turn in track(range(turns), "Timing"):
        for runner, taken in zip(runners, times):
            # Each later turn starts with one frame that refills the caches.
            for index in range(-1 if turn else -WARM_UP_FRAMES, FRAMES_PER_TURN):
                frame = frames[index % len(frames)]
                start = time.perf_counter()
                runner(frame)
                if index >= 0:
                    taken.append(time.perf_counter() - start)
    return [Latency(*(1000 * np.percentile(taken, (50, 90, 99))).tolist()) for taken in times]
