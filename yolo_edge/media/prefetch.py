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
    """`read_ahead`, with a progress bar."""
    for _, result in zip(track(items, description), read_ahead(read, items)):
        yield result


def read_ahead(read: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """Like `map`. Only a few results are held at a time."""
    with ThreadPoolExecutor(THREADS) as pool:
        waiting: deque[Future[R]] = deque(pool.submit(read, item) for item in items[:AHEAD])
        for index in range(len(items)):
            if index + AHEAD < len(items):
                waiting.append(pool.submit(read, items[index + AHEAD]))
            yield waiting.popleft().result()
