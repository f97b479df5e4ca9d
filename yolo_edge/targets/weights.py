"""Quantizing a layer's weights, with a scale for each output channel, and correcting its bias."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from yolo_edge.graph.layers import Floats, Layer
from yolo_edge.quantize.rounding import SIGNED_LIMIT, Quantizer

BLOCK_VALUES = 1 << 20  # rounded at a time, which keeps the temporary arrays to a few megabytes
COLOUR_CHANNELS = 4  # with the spare byte


class IntegerLayer(NamedTuple):
    weight: NDArray[np.int8]
    scales: Floats
    bias: NDArray[np.int32]


def quantizer_inputs(quantizer: Quantizer) -> tuple[np.float32, np.uint8]:
    return np.float32(quantizer.scale), np.uint8(quantizer.zero_point)


def blocks(weight: Floats) -> list[Floats]:
    """A few outputs at a time, so that no copy of a large layer is needed."""
    return np.array_split(weight, min(-(-weight.size // BLOCK_VALUES), len(weight)))


def weight_peaks(layer: Layer) -> Floats:
    rows = layer.weight.reshape(len(layer.weight), -1)
    peaks: Floats = np.maximum(rows.max(axis=1), -rows.min(axis=1))
    return peaks


def round_weights(
    layer: Layer, scales: Floats, input_means: Floats, drifts: Floats | float = 0
) -> NDArray[np.int8]:
    """The weights in whole steps of `scales`.

    This also does bias correction: the layer's bias takes up the mean effect of rounding them, and
    of the `drifts` that quantization adds to the input. `input_means` and `drifts` are (inputs,).
    """
    kernels = layer.weight.reshape(*layer.weight.shape[:2], -1)  # (outputs, inputs, taps)
    steps, start = np.empty(kernels.shape, np.int8), 0
    for block in blocks(kernels):
        rows = slice(start, start := start + len(block))
        rounded = _round_kernels(block / scales[rows, np.newaxis, np.newaxis])
        steps[rows] = rounded.clip(-SIGNED_LIMIT, SIGNED_LIMIT)

    def mean_output(weights: NDArray[np.float32 | np.int8], means: Floats) -> Floats:
        grouped = weights.reshape(layer.groups, -1, *kernels.shape[1:])
        outputs: Floats = np.einsum("goct,gc->go", grouped, means.reshape(layer.groups, -1))
        return outputs.ravel()

    rounded_output = mean_output(steps, input_means + np.float32(drifts)) * scales
    layer.bias = layer.bias + mean_output(kernels, input_means) - rounded_output
    return steps.reshape(layer.weight.shape)


def _round_kernels(kernels: Floats) -> Floats:
    """Round so that each kernel's taps keep their sum.

    Neighbouring pixels are alike, so errors that cancel within a kernel cancel in its output.
    So are a pixel's colours, and in the first layer the kernels' sums keep their sum too.
    """
    if kernels.shape[2] == 1:
        return np.rint(kernels)
    sums = kernels.sum(axis=2)
    if kernels.shape[1] <= COLOUR_CHANNELS:
        sums = _round_to_sum(sums, sums.sum(axis=1))
    return _round_to_sum(kernels, sums)


def _round_to_sum(values: Floats, sums: Floats) -> Floats:
    """The largest remainder method, along the last axis."""
    floors = np.floor(values)
    ranks = np.argsort(np.argsort(floors - values, axis=-1), axis=-1)
    rounded: Floats = floors + (ranks < (np.rint(sums) - floors.sum(axis=-1))[..., np.newaxis])
    return rounded
