"""An INT8 engine's first layers, run on bands of rows.

onnxruntime pools on one core, and moves these layers' large outputs between cores. Here each core
takes one band through them all, and repeats the few rows that it shares with its neighbours.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from yolo_edge.runtime.cpu import kernels
from yolo_edge.runtime.cpu.bands import Draw, Shape
from yolo_edge.runtime.frames import Frame
from yolo_edge.spec import INPUT_NAME


class Padding(NamedTuple):
    top: int  # in rows
    left: int  # in bytes
    shape: Shape  # with the border; one position may hold two pixels
    blank_row: Frame


class Stage(NamedTuple):
    """A convolution, a 2x2 pool and an activation."""

    convolution: Any  # a session on one thread, which pads nothing
    kernel_rows: int
    stride: int  # down
    input_rows: int
    padding: Padding
    pool_run: int  # the bytes of output from one column of a pool's window to its other
    activation: NDArray[np.uint16]  # for each pair of bytes
    output_shape: Shape

    def draw(self, source: Draw, top: int, canvas: Frame, left: int) -> None:
        rows, padding = 2 * len(canvas), self.padding
        first = 2 * top * self.stride - padding.top
        count = (rows - 1) * self.stride + self.kernel_rows
        padded = padding.blank_row[np.newaxis].repeat(count, axis=0)
        start, end = max(first, 0), min(first + count, self.input_rows)
        if start < end:
            source(start, padded[start - first : end - first], padding.left)
        image = padded.reshape(1, count, *padding.shape[1:])
        outputs = self.convolution.run(None, {INPUT_NAME: image})[0].reshape(rows, -1)
        pairs = canvas.view(np.uint16)
        kernels.pool_and_look_up(outputs, self.pool_run, self.activation, pairs, left // 2)
