"""Finding the first layers that the stem kernel can run."""

from __future__ import annotations

from typing import Collection, NamedTuple

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto

from yolo_edge.artifact.ends import Stem, StemLayer
from yolo_edge.artifact.onnx_nodes import attribute, has_plain_window
from yolo_edge.graph.cutting import Shapes
from yolo_edge.graph.graph import Graph
from yolo_edge.graph.layers import Floats, Layer, layers_of
from yolo_edge.graph.overflow import LARGEST_HALF
from yolo_edge.runtime.cuda.kernels.stem_layout import has_kernel
from yolo_edge.targets.tensorrt.layers import is_narrow


class Colours(NamedTuple):
    """Channel i of the first layer's input is (image[order[i]] + offsets[i]) * gains[i]."""

    order: NDArray[np.int64]
    offsets: Floats
    gains: Floats


class FoundStem(NamedTuple):
    colours: Colours
    layers: list[Layer]
    output: str

    def extract(self) -> Stem:
        """With the layers' weights as they are now. The colours' order and gain fold into them."""
        as_rgb = np.argsort(self.colours.order)
        weights = [layer.weight for layer in self.layers]
        weights[0] = (weights[0] * self.colours.gains.reshape(3, 1, 1))[:, as_rgb]
        return Stem(tuple(map(_stem_layer, self.layers, weights)), self.colours.offsets[as_rgb])


def find_stem(graph: Graph, shapes: Shapes, overflowing: Collection[str]) -> FoundStem | None:
    """It never takes the graph's last layer: TensorRT needs something to build."""
    colours = Colours(np.arange(3), np.zeros(3, np.float32), np.ones(3, np.float32))
    tensor = graph.input.name
    layers: list[Layer] = []
    while (node := graph.only_consumer(tensor)) and (after := _recoloured(graph, node, colours)):
        colours, tensor = after, node.output[0]
    for layer in layers_of(graph)[:-1]:
        if graph.only_consumer(tensor) is not layer.node or not _fits(layer, shapes, not layers):
            break
        nodes = layer.tail()[:3]
        peak = np.abs(layer.weight).max() * (1 if layers else np.abs(colours.gains).max())
        if peak > LARGEST_HALF or any(node.name in overflowing for node in nodes):
            break
        layers.append(layer)
        tensor = nodes[-1].output[0]
    return FoundStem(colours, layers, tensor) if layers else None


def _recoloured(graph: Graph, node: NodeProto, colours: Colours) -> Colours | None:
    """The colours after `node`, if it only reorders, shifts or scales them."""
    constant = graph.weights.get(node.input[-1])
    if len(node.input) != 2 or constant is None:
        return None
    if node.op_type == "Gather" and attribute(node, "axis", 0) == 1:
        is_order = constant.shape == (3,) and sorted(constant) == [0, 1, 2]
        return Colours(*(part[constant] for part in colours)) if is_order else None
    if constant.shape not in ((), (1,), (3, 1, 1), (1, 3, 1, 1)):
        return None
    values = constant.ravel()
    if node.op_type in ("Add", "Sub"):
        shift = values if node.op_type == "Add" else -values
        return colours._replace(offsets=colours.offsets + shift / colours.gains)
    if node.op_type in ("Mul", "Div") and values.all():
        return colours._replace(
            gains=colours.gains * values ** (1 if node.op_type == "Mul" else -1)
        )
    return None


def _fits(layer: Layer, shapes: Shapes, first: bool) -> bool:
    conv, *after = layer.tail()[:3]
    kinds = sorted(node.op_type for node in after)  # a rising activation commutes with the pool
    if kinds not in (["LeakyRelu", "MaxPool"], ["MaxPool", "Relu"]) or layer.weight.ndim != 4:
        return False
    (pool,) = (node for node in after if node.op_type == "MaxPool")
    halved = tuple(side // 2 for side in shapes.get(conv.output[0], ())[2:])
    return (
        is_narrow(layer)
        and layer.groups == 1
        and has_kernel(layer.weight.shape, first)
        and all(map(has_plain_window, (conv, pool)))
        and all(len(set(attribute(conv, name, [0]))) == 1 for name in ("pads", "strides"))
        and attribute(pool, "kernel_shape", []) == attribute(pool, "strides", []) == [2, 2]
        and not any(attribute(pool, "pads", [])[:2])
        and shapes.get(pool.output[0], ())[2:] == halved
        and min(halved, default=0) > 0
        and 0 <= _slope(layer) <= 1
    )


def _slope(layer: Layer) -> float:
    leaky = [node for node in layer.tail()[:3] if node.op_type == "LeakyRelu"]
    return float(attribute(leaky[0], "alpha", 0.01)) if leaky else 0.0


def _stem_layer(layer: Layer, weight: Floats) -> StemLayer:
    stride, padding = (
        attribute(layer.node, "strides", [1])[0],
        attribute(layer.node, "pads", [0])[0],
    )
    return StemLayer(weight.astype(np.float16), layer.bias, stride, padding, _slope(layer))
