"""Copying chosen rows of a frame, on several cores."""

from __future__ import annotations

from functools import partial
from typing import Iterator

from yolo_edge.runtime.frames import Frame
from yolo_edge.runtime.resize import Rows
from yolo_edge.threads import Worker, usable_cores

LEAST_PIECE_BYTES = 1 << 20  # a smaller piece would not repay waking a thread
MOST_THREADS = 8


class RowCopier:
    def __init__(self) -> None:
        self._helpers = [Worker() for _ in range(1, min(usable_cores(), MOST_THREADS))]
        self._interrupted = False

    def copy(self, frame: Frame, rows: Rows, target: Frame) -> Iterator[slice]:
        """Gives each piece of `target` once it is written."""
        count = max(min(target.size // LEAST_PIECE_BYTES, 1 + len(self._helpers)), 1)
        edges = [len(rows) * index // count for index in range(count + 1)]
        own, *others = map(slice, edges, edges[1:])
        self._interrupted = count > 1
        jobs = [
            helper.submit(partial(_take, frame, rows[piece], target[piece]))
            for helper, piece in zip(self._helpers, others)
        ]
        _take(frame, rows[own], target[own])
        yield own
        for job, piece in zip(jobs, others):
            job.result()
            yield piece
        self._interrupted = False

    def settle(self) -> None:
        """Wait for a copy that was abandoned, which would write over the next frame."""
        if self._interrupted:
            for helper in self._helpers:
                helper.submit(lambda: None).result()
            self._interrupted = False

    def stop(self) -> None:
        for helper in self._helpers:
            helper.stop()


def _take(frame: Frame, rows: Rows, target: Frame) -> None:
    if frame.flags.c_contiguous:
        frame.take(rows, 0, target, "clip")  # the default mode would copy twice
    else:
        target[:] = frame[rows]  # `take` would first copy all of it
