"""Reading ahead on other threads, so that decoding overlaps the work on its results."""

from __future__ import annotations

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Callable, Iterator, Sequence, TypeVar

from yolo_edge.progress import track

T = TypeVar("T")
R = TypeVar("R")

THREADS, AHEAD = 2, 4


def prefetch(read: Callable[[T], R], items: Sequence[T], description: str) -> Iterator[R]:
    """Like `map`, with a progress bar. Only a few results are held at a time."""
    with ThreadPoolExecutor(THREADS) as pool:
        waiting: deque[Future[R]] = deque(pool.submit(read, item) for item in items[:AHEAD])
        for index in track(range(len(items)), description):
            if index + AHEAD < len(items):
                waiting.append(pool.submit(read, items[index + AHEAD]))
            yield waiting.popleft().result()
