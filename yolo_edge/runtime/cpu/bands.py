"""An array drawn in bands of rows, each on its own thread."""

from __future__ import annotations

from functools import partial
from typing import Callable, Tuple

import numpy as np

from yolo_edge.runtime.frames import Frame
from yolo_edge.threads import Worker

MOST_BANDS = 8
LEAST_INPUT_ROWS = 56  # a thinner band would not repay waking a thread
LEAD_SHARE = 28  # the caller draws one row in this many while its helpers wake

# (top, canvas, left) writes a picture's rows from `top` on, one to each row of the canvas, after
# a margin of `left` bytes.
Draw = Callable[[int, Frame, int], None]
Shape = Tuple[int, int, int]  # height, width and depth


class Bands:
    def __init__(self, threads: int, input_height: int) -> None:
        count = min(threads, MOST_BANDS, input_height // LEAST_INPUT_ROWS)
        self._helpers = [Worker() for _ in range(1, count)]

    def draw(self, draw: Draw, shape: Shape) -> Frame:
        """A batch of one picture."""
        canvas = np.empty((shape[0], shape[1] * shape[2]), np.uint8)
        count = min(len(self._helpers) + 1, len(canvas))
        lead = len(canvas) // LEAD_SHARE
        tops = [0, *(lead + (len(canvas) - lead) * n // count for n in range(1, count + 1))]
        jobs = [
            helper.submit(partial(draw, top, canvas[top:bottom], 0))
            for helper, top, bottom in zip(self._helpers, tops[1:], tops[2:])
        ]
        draw(0, canvas[: tops[1]], 0)
        for job in jobs:
            job.result()
        return canvas.reshape(1, *shape)

    def stop(self) -> None:
        for helper in self._helpers:
            helper.stop()
