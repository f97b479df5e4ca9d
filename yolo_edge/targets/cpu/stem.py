"""The CPU's first layer, which reads the resized frame's bytes.

onnxruntime's convolution works on 64 outputs at once, and pays for each position and each tap.
So pixels go in by pairs, and a narrow layer computes several neighbouring positions as one.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto

from yolo_edge.artifact.onnx_nodes import (
    TO_NCHW,
    TO_NHWC,
    attribute,
    has_plain_window,
    is_halving_pool,
)
from yolo_edge.graph.chain import Chain
from yolo_edge.graph.graph import Graph
from yolo_edge.graph.layers import Floats, Layer, layers_of
from yolo_edge.quantize.rounding import Quantizer
from yolo_edge.spec import INPUT_NAME, ModelSpec
from yolo_edge.targets.weights import IntegerLayer, quantizer_inputs

PIXELS = Quantizer(1 / 255, 0)
LANES = 64


@dataclass
class Stem:
    layer: Layer
    prelude: list[NodeProto]  # the input's normalisation
    order: NDArray[np.intp]  # where R, G and B are among the layer's inputs
    offsets: Floats  # taken from each of the layer's inputs

    def absorb_prelude(self, means: Floats) -> Floats:
        """Make the layer read RGB and a spare byte. Returns its input's new means."""
        layer = self.layer
        layer.bias = layer.bias - layer.weight.sum(axis=(2, 3)) @ self.offsets
        layer.weight = np.pad(layer.weight[:, self.order], [(0, 0), (0, 1), (0, 0), (0, 0)])
        for node in self.prelude:
            layer.graph.nodes.remove(node)
        layer.node.input[0] = INPUT_NAME
        return np.pad((means + self.offsets)[self.order], (0, 1))

    def lower(self, integers: IntegerLayer, quantizer: Quantizer, spec: ModelSpec) -> str:
        """Replace the layer, and its pool if that helps. Returns the tensor that they made."""
        graph, node = self.layer.graph, self.layer.node
        outputs, _, rows, columns = integers.weight.shape
        down, across = attribute(node, "strides", [1, 1])
        top, left, bottom, right = attribute(node, "pads", [0] * 4)
        height = (top + spec.height + bottom - rows) // down + 1
        width = (left + spec.width + right - columns) // across + 1
        together = next(n for n in (4, 2, 1) if n == 1 or (n * outputs <= LANES and not width % n))
        pool = _halving_pool(self.layer) if together == 4 else None
        # In this order each window's two columns are halves of one position, for a wide pool.
        places = (0, 2, 1, 3) if pool else range(together)
        reach = columns + (together - 1) * across
        # Filling up the last pair of pixels must not make room for one more position.
        overruns = _multiple(left + spec.width, 2) >= width * across + _multiple(reach, 2)
        packed = 1 if together * across % 2 or overruns else 2
        span = _multiple(reach, packed)
        margins = ((place * across, span - columns - place * across) for place in places)
        weight = np.concatenate([np.pad(integers.weight, [(0, 0)] * 3 + [m]) for m in margins])
        weight = weight.reshape(-1, 4, rows, span // packed, packed).transpose(0, 4, 1, 2, 3)
        covered = _multiple(max((width - together) * across + span, left + spec.width), packed)

        chain = Chain(graph, INPUT_NAME, self.layer.name)
        self._pad(chain, 2, (spec.height, spec.width), left, covered - left - spec.width)
        self._pad(chain, 1, (spec.height, covered), top, bottom)
        chain.reshape(1, top + spec.height + bottom, covered // packed, 4 * packed)
        chain.add("Transpose", perm=TO_NCHW)
        chain.add(
            "QLinearConv",
            *quantizer_inputs(PIXELS),
            weight.reshape(len(weight), 4 * packed, rows, -1),
            np.tile(integers.scales, together),
            np.zeros(len(weight), np.int8),
            *quantizer_inputs(quantizer),
            np.tile(integers.bias, together),
            kernel_shape=[rows, span // packed],
            strides=[down, together * across // packed],
        )
        if pool:
            _regroup(chain, height, width // 2, 2 * outputs)
            chain.add("MaxPool", kernel_shape=[2, 2], strides=[2, 2])
            height, width = height // 2, width // 2
            graph.nodes.remove(pool)
        if together > 1:
            _regroup(chain, height, width, outputs)
        chain.add("DequantizeLinear", *quantizer_inputs(quantizer))
        return chain.replace(node, (pool or node).output[0])

    def _pad(self, chain: Chain, axis: int, size: tuple[int, int], before: int, after: int) -> None:
        """The border is the colour that normalisation would have made zero."""
        colour = np.pad(np.rint(255 * self.offsets[self.order]), (0, 1)).astype(np.uint8)

        def border(extent: int) -> list[Any]:
            shape = (1, extent, size[1], 1) if axis == 1 else (1, size[0], extent, 1)
            return [np.tile(colour, shape)] if extent else []

        chain.add("Concat", *border(after), before=border(before), axis=axis)


def find_stem(graph: Graph) -> Stem | None:
    """None unless a plain convolution reads the image, with at most its order and mean changed."""
    layer = layers_of(graph)[0]
    prelude, source, offsets = [], np.arange(3), np.zeros(3, np.float32)
    node = graph.only_consumer(INPUT_NAME)
    while node is not None and node is not layer.node:
        operand = graph.weights.get(node.input[-1], np.empty(0))
        if node.op_type == "Sub" and operand.shape in ((), (1, 3, 1, 1)):
            offsets = offsets + operand.ravel()
        elif node.op_type == "Gather" and attribute(node, "axis", 0) == 1 and _is_order(operand):
            source, offsets = source[operand], offsets[operand]
        else:
            return None
        prelude.append(node)
        node = graph.only_consumer(node.output[0])
    plain = layer.weight.ndim == 4 and layer.groups == 1 and has_plain_window(layer.node)
    if node is None or not plain or layer.name == layers_of(graph)[-1].name:
        return None
    is_colour = offsets.min() >= 0 and offsets.max() <= 1
    return Stem(layer, prelude, np.argsort(source), offsets) if is_colour else None


def _is_order(indices: NDArray[Any]) -> bool:
    return indices.shape == (3,) and sorted(indices) == [0, 1, 2]


def _halving_pool(layer: Layer) -> NodeProto | None:
    pool = layer.graph.only_consumer(layer.node.output[0])
    return pool if pool is not None and is_halving_pool(pool) else None


def _regroup(chain: Chain, height: int, width: int, channels: int) -> None:
    """Free when it runs: onnxruntime keeps the channels last, and drops both transposes."""
    chain.add("Transpose", perm=TO_NHWC)
    chain.reshape(1, height, width, channels)
    chain.add("Transpose", perm=TO_NCHW)


def _multiple(value: int, unit: int) -> int:
    return int(-(-value // unit) * unit)
