"""Pillow's own resize on several cores, to the bit. Each row's pass across stands alone."""

from __future__ import annotations

from functools import partial

import numpy as np

from yolo_edge.runtime.frames import Frame
from yolo_edge.runtime.preprocess import pillow_across, pillow_resize
from yolo_edge.runtime.resize import Placement
from yolo_edge.threads import Worker

LEAST_PIECE_PIXELS = 1 << 17  # a smaller piece would not repay waking a thread
MOST_THREADS = 8


class PillowResize:
    def __init__(self, threads: int) -> None:
        self._helpers = [Worker() for _ in range(1, min(threads, MOST_THREADS))]

    def __call__(self, frame: Frame, rule: str, to: Placement) -> Frame:
        worth = len(frame) * frame.shape[1] // LEAST_PIECE_PIXELS
        own, *others = np.array_split(frame, max(min(worth, len(self._helpers) + 1), 1))
        jobs = [
            helper.submit(partial(pillow_across, piece, to.width))
            for helper, piece in zip(self._helpers, others)
        ]
        pieces = [pillow_across(own, to.width), *(job.result() for job in jobs)]
        return pillow_resize(np.concatenate(pieces), (to.width, to.height))

    def stop(self) -> None:
        for helper in self._helpers:
            helper.stop()
