"""An INT8 engine's first layers, run on bands of rows.

onnxruntime pools on one core, and moves these layers' large outputs between cores. Here each core
takes one band through them all, and repeats the few rows that it shares with its neighbours.
"""

from __future__ import annotations

import math
import threading
from dataclasses import dataclass, field
from typing import Any, Iterator, NamedTuple

import numpy as np

from yolo_edge.runtime.cpu import kernels
from yolo_edge.runtime.cpu.bands import Draw, Shape
from yolo_edge.runtime.frames import Frame
from yolo_edge.spec import INPUT_NAME

STRIP_WINDOWS = 6400  # gathered and convolved at a time, which keeps them in a core's own cache


class Padding(NamedTuple):
    top: int  # in rows
    left: int  # in bytes
    shape: Shape  # with the border; one position may hold two pixels
    blank_row: Frame


@dataclass
class Stage:
    """A convolution, a 2x2 pool and an activation."""

    convolution: Any  # a session on one thread, which pads nothing
    kernel_rows: int
    stride: int  # down
    input_rows: int
    padding: Padding
    pool_run: int  # the bytes of output from one column of a pool's window to its other
    activation: kernels.PairTable
    output_shape: Shape
    by_windows: bool  # whether the convolution takes what `gather_windows` gives
    _own: threading.local = field(default_factory=threading.local)

    def draw(self, source: Draw, top: int, canvas: Frame, left: int) -> None:
        first = 2 * top * self.stride - self.padding.top
        padded = self._bordered(first, (2 * len(canvas) - 1) * self.stride + self.kernel_rows)
        start, end = max(first, 0), min(first + len(padded), self.input_rows)
        if start < end:
            source(start, padded[start - first : end - first], self.padding.left)
        run, pairs = self.pool_run, canvas.view(np.uint16)
        windows = self.output_shape[1] * self.output_shape[2] // run
        for rows, image in self._strips(padded, len(canvas), windows):
            strip = pairs[rows]
            outputs = self.convolution.run(None, {INPUT_NAME: image})[0].reshape(len(strip), -1)
            below, step = (2 * run, 4 * run) if self.by_windows else (len(outputs[0]) // 2, 2 * run)
            kernels.pool(outputs, run, below, step, windows, self.activation, strip, left // 2)

    def _bordered(self, first: int, count: int) -> Frame:
        """Each thread keeps its own, and later frames write only inside the border."""
        kept: dict[tuple[int, int], Frame] = vars(self._own).setdefault("by_rows", {})
        if (first, count) not in kept:
            kept[first, count] = self.padding.blank_row[np.newaxis].repeat(count, axis=0)
        return kept[first, count]

    def _strips(self, padded: Frame, rows: int, windows: int) -> Iterator[tuple[slice, Frame]]:
        """Rows of the stage's output, each with the convolution's input for them."""
        if not self.by_windows:
            yield slice(rows), padded.reshape(1, len(padded), *self.padding.shape[1:])
            return
        strips = math.ceil(rows * windows / STRIP_WINDOWS)
        most = math.ceil(rows / strips)
        gathered = np.empty((most, windows * kernels.WINDOW_BYTES), np.uint8)
        for top in range(0, rows, most):
            strip = gathered[: rows - top]
            kernels.gather_windows(padded[2 * top :], strip)
            yield slice(top, top + most), strip.reshape(1, len(strip), windows, -1)
