"""The two ends of a split engine: the layers before and after TensorRT's trunk.

These describe what is computed. How the kernels lay it out is no part of the stored format.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

COLUMN_MULTIPLE = 16  # a dense layer's rows are padded to this with zero weights
# How one value of the grid is made from the head's values. The steps apply in this order.
GRID_VALUE = np.dtype(
    [
        ("source", "<i4"),
        ("sigmoid", "<i4"),
        ("softmax", "<i4"),  # a row of `Head.softmaxes`, or -1
        ("low", "<f4"),
        ("high", "<f4"),
        ("squared", "<i4"),
        ("gain", "<f4"),
    ]
)


class StemLayer(NamedTuple):
    """A convolution, a leaky ReLU and a 2x2 max pool."""

    weight: NDArray[np.float16]  # (outputs, inputs, side, side)
    bias: NDArray[np.float32]
    stride: int
    padding: int
    slope: float

    def output_side(self, input_side: int) -> int:
        positions = (input_side + 2 * self.padding - self.weight.shape[2]) // self.stride + 1
        return int(positions) // 2


class Stem(NamedTuple):
    layers: tuple[StemLayer, ...]
    offsets: NDArray[np.float32]  # added to R, G and B in 0..1, before any padding
    scale: float = 0  # one step of the trunk's INT8 input, or 0 if that is FP16

    @property
    def trunk_format(self) -> str:
        """TensorRT's name for the layout of what the stem writes."""
        return "CHW32" if self.scale else "HWC8"


class DenseLayer(NamedTuple):
    """Matrices times vectors: one for a fully connected layer, one a position for a local one."""

    sources: NDArray[np.int32]  # (groups, columns): each vector, as indices of the head's values
    weight: NDArray[Any]  # (groups, rows, columns), INT8 or FP16, in steps of `scales`
    scales: NDArray[np.float32]  # (groups x rows,)
    bias: NDArray[np.float32]
    slope: float  # of its leaky ReLU; 1 for none


class Head(NamedTuple):
    """Its values are the trunk's output, followed by each layer's."""

    layers: tuple[DenseLayer, ...]
    inputs: int
    grid: NDArray[Any]  # of GRID_VALUE
    softmaxes: NDArray[np.int32]  # a row for each: the sources that it spans


class Ends(NamedTuple):
    """An end that is None is inside TensorRT's plan."""

    stem: Stem | None = None
    head: Head | None = None

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(name for name, end in self._asdict().items() if end is not None)
