"""The parts of INT8 lowering that both backends share."""

from __future__ import annotations

import numpy as np
from onnx import NodeProto

from yolo_edge.graph.graph import operation
from yolo_edge.graph.layers import Floats, Layer

BLOCK_VALUES = 1 << 20


def weight_peaks(layer: Layer) -> Floats:
    rows = layer.weight.reshape(len(layer.weight), -1)
    peaks: Floats = np.maximum(rows.max(axis=1), -rows.min(axis=1))
    return peaks


def round_weights(layer: Layer, scales: Floats, limit: int, input_means: Floats) -> Floats:
    """The weights in whole steps of `scales`. The bias takes up the error's mean effect."""
    steps = np.divide(layer.weight, layer.per_output(scales), order="C")
    _round_kernels(steps.reshape(*steps.shape[:2], -1))
    steps.clip(-limit, limit, out=steps)
    means = input_means.reshape(layer.groups, -1)

    def mean_output(weights: Floats) -> Floats:
        grouped = weights.reshape(layer.groups, len(weights) // layer.groups, means.shape[1], -1)
        outputs: Floats = np.einsum("goct,gc->go", grouped, means).ravel()
        return outputs

    layer.bias = layer.bias + mean_output(layer.weight) - mean_output(steps) * scales
    return steps


def _round_kernels(kernels: Floats) -> None:
    """Round in place so that each kernel's taps keep their sum.

    Neighbouring pixels are alike, so errors that cancel within a kernel cancel in its output.
    """
    if kernels.shape[2] == 1:
        np.rint(kernels, out=kernels)
        return
    for block in np.array_split(kernels, -(-kernels.size // BLOCK_VALUES)):
        floors = np.floor(block)
        fractions = block - floors
        ranks = np.argsort(np.argsort(-fractions, axis=2), axis=2)
        block[:] = floors + (ranks < np.rint(fractions.sum(axis=2, keepdims=True)))


def qdq(source: str, output: str, scale: str, zero: str, **attributes: int) -> list[NodeProto]:
    return [
        operation("QuantizeLinear", [source, scale, zero], f"{output}.int8", **attributes),
        operation("DequantizeLinear", [f"{output}.int8", scale, zero], output, **attributes),
    ]
