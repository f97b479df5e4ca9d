"""The tensors that each backend rounds to 8 bits."""

from __future__ import annotations

from typing import NamedTuple

from onnx import NodeProto

from yolo_edge.graph.graph import Graph
from yolo_edge.graph.layers import Layer, layers_of
from yolo_edge.quantize.equalise import layer_pairs
from yolo_edge.quantize.stem import find_stem
from yolo_edge.spec import INPUT_NAME

CPU, TENSORRT = "cpu", "tensorrt"

# INT8 tensor cores pad channels to this many. Narrower layers, the first one or two, gain nothing
# from INT8 and lose the most by it, so they stay FP16.
TENSOR_CORE_CHANNELS = 32


class Site(NamedTuple):
    tensor: str
    slope: float  # of the activation that the tensor has come through; 1 for none
    pair: tuple[Layer, Layer] | None  # the layers on each side, if its channels can be scaled

    @property
    def channels(self) -> int:
        return len(self.pair[0].weight) if self.pair else 1


def sites_of(graph: Graph, backend: str) -> dict[str, Site]:
    layers = layers_of(graph)
    slopes = {layer.tail_output(): layer.negative_slope() for layer in layers[:-1]}
    pairs = {following.input: (layer, following) for layer, following in layer_pairs(graph)}
    if backend == CPU:
        rounded = layers[1:] if find_stem(graph) else layers
        # The image arrives as bytes, so it needs no range.
        tensors = [*slopes, *(layer.input for layer in rounded if layer.input != INPUT_NAME)]
    else:
        wide = tensor_core_layers(graph)
        skips = (skip_connection(layer) for layer in wide)
        tensors = [*(layer.input for layer in wide), *(skip[1] for skip in skips if skip)]
    return {name: Site(name, slopes.get(name, 1.0), pairs.get(name)) for name in tensors}


def is_narrow(layer: Layer) -> bool:
    return bool(layer.weight.shape[1] < TENSOR_CORE_CHANNELS)


def tensor_core_layers(graph: Graph) -> list[Layer]:
    return [layer for layer in layers_of(graph) if not is_narrow(layer)]


def skip_connection(layer: Layer) -> tuple[NodeProto, str] | None:
    """The residual sum that ends the layer's branch, and the sum's other input."""
    graph, output = layer.graph, layer.node.output[0]
    add = graph.only_consumer(output)
    if add is None or add.op_type != "Add" or len(set(add.input) - set(graph.weights)) != 2:
        return None
    (other,) = set(add.input) - {output}
    # Where both inputs come from layers, the sum fuses with the first.
    rival = any(other == found.node.output[0] for found in layers_of(graph))
    return None if rival and add.input[0] == other else (add, other)
