"""Pillow's resize rule as 8-bit matrix products in onnxruntime, which uses every core.

Pillow itself works on one core, a pixel at a time, and would take a third of an INT8 frame's time.
The resize matrix is nearly all zeros, so each band of output rows gets a small matrix of its own.
"""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from yolo_edge.errors import require
from yolo_edge.runtime.backend import Resources
from yolo_edge.runtime.cpu.session import open_session
from yolo_edge.runtime.frames import Frame
from yolo_edge.runtime.resize import WEIGHT_BITS, Placement, tap_table

BAND_ROWS = 8  # at most; half as many where a frame shrinks to under a half

# Pillow goes across first. Going down first rounds a little differently, but saves transposing the
# whole frame, so frames with this many times the input's pixels do that.
DOWN_FIRST_RATIO = 8

GRAPH = """
<ir_version: 8, opset_import: ["" : 17]>
resize (
    uint8[?, ?] frame,
    int64[2] shape0, int64[?, ?] rows0, uint8[?, ?, ?] weights0, float scale0,
    int64[2] shape1, int64[?, ?] rows1, uint8[?, ?, ?] weights1, float scale1,
    int64[2] between, int64[2] after
) => (uint8[?, ?] resized)
<float one = {1}, uint8 zero = {0}>
{
    start = %s(frame)
    source0 = Reshape(start, shape0)
    bands0 = Gather(source0, rows0)
    pass0 = QLinearMatMul(weights0, scale0, zero, bands0, one, zero, one, zero)
    flat0 = Reshape(pass0, between)
    turned = Transpose(flat0)
    source1 = Reshape(turned, shape1)
    bands1 = Gather(source1, rows1)
    pass1 = QLinearMatMul(weights1, scale1, zero, bands1, one, zero, one, zero)
    flat1 = Reshape(pass1, after)
    resized = %s(flat1)
}
"""


class MatmulResize:
    def __init__(self, resources: Resources) -> None:
        parse = require("onnx.parser", "cpu").parse_model
        self._across_first, self._down_first = (
            open_session(parse(GRAPH % ends).SerializeToString(), resources.threads, resources.spin)
            for ends in (("Transpose", "Identity"), ("Identity", "Transpose"))
        )

    def __call__(self, frame: Frame, rule: str, to: Placement) -> Frame:
        height, width = frame.shape[:2]
        across, down = (width, to.width), (height, to.height)
        if width * height < DOWN_FIRST_RATIO * to.width * to.height:
            session, first, second = self._across_first, across, down
            between, after = (-1, height), (to.height, -1)
        else:
            session, first, second = self._down_first, down, across
            between, after = (to.height, -1), (-1, to.height)
        inputs = {
            "frame": frame.reshape(height, -1),
            "between": np.array(between, np.int64),
            "after": np.array(after, np.int64),
            **_bands(0, rule, *first),
            **_bands(1, rule, *second),
        }
        resized: Frame = session.run(None, inputs)[0]
        return resized.reshape(to.height, to.width, *frame.shape[2:])


@lru_cache(maxsize=32)
def _bands(axis: int, rule: str, source: int, target: int) -> dict[str, NDArray[Any]]:
    table = tap_table(rule, source, target)
    firsts, taps = table[:, 0], table[:, 2:] / 2**WEIGHT_BITS
    total = int(254 / taps.max())
    # Rounding the running sums keeps each row's total, so that flat areas keep their level.
    taps = np.diff(np.rint(taps.cumsum(axis=1) * total), axis=1, prepend=0)
    most = BAND_ROWS if source < 2 * target else BAND_ROWS // 2
    rows = next(count for count in range(most, 0, -1) if target % count == 0)
    starts = firsts[::rows]
    places = (firsts - starts.repeat(rows))[:, np.newaxis] + np.arange(taps.shape[1])
    weights = np.zeros((target, places.max() + 1), np.uint8)
    np.put_along_axis(weights, places, taps, axis=1)
    inputs = {
        "shape": np.array([source, -1], np.int64),
        "rows": np.add.outer(starts, np.arange(weights.shape[1]), dtype=np.int64).clip(
            0, source - 1
        ),
        "weights": weights.reshape(len(starts), rows, -1),
        "scale": np.array((1 + 1e-6) / total, np.float32),  # so that halves round up
    }
    return {f"{name}{axis}": values for name, values in inputs.items()}
