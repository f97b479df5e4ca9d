"""The network's input as RGB and a spare byte, drawn a band at a time."""

from __future__ import annotations

import numpy as np

from yolo_edge.runtime.cpu import kernels
from yolo_edge.runtime.cpu.bands import Draw
from yolo_edge.runtime.frames import ColorOrder, Frame
from yolo_edge.runtime.preprocess import without_yuv
from yolo_edge.runtime.resize import place_frame, tap_table
from yolo_edge.spec import ModelSpec

# Pillow goes across first. Going down first may round to the next grey level, but transposes fewer
# rows, so frames with this many times the input's pixels do that unless they must be exact.
DOWN_FIRST_RATIO = 8


def resized(frame: Frame, spec: ModelSpec, order: ColorOrder, exact: bool) -> Draw:
    """Each pass rounds to grey levels, so only Pillow's rule can be `exact`."""
    width, height = order.size_of(frame.shape)
    at = place_frame(spec, width, height)
    frame, order = without_yuv(frame, order)
    source = np.ascontiguousarray(frame).reshape(height, -1), order.channels, order.offsets
    across = tap_table(spec.resize, width, at.width)
    down = tap_table(spec.resize, height, at.height)
    down_first = not exact and width * height >= DOWN_FIRST_RATIO * at.width * at.height

    def draw(top: int, canvas: Frame, left: int) -> None:
        if spec.letterbox is not None:
            canvas[:, left : left + 4 * spec.width] = spec.letterbox.fill
        first, end = max(top, at.top), min(top + len(canvas), at.top + at.height)
        if first < end:
            rows = down[first - at.top : end - at.top]
            pixels = canvas[first - top :].view(np.uint32)
            kernels.resize(*source, across, rows, down_first, pixels, left // 4 + at.left)

    return draw


def copied(image: Frame) -> Draw:
    rows = image.reshape(image.shape[1], -1)

    def draw(top: int, canvas: Frame, left: int) -> None:
        canvas[:, left : left + rows.shape[1]] = rows[top : top + len(canvas)]

    return draw
