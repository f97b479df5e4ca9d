"""FP16: which nodes must stay out of it, and writing it into a graph's types."""

from __future__ import annotations

from typing import Collection

import numpy as np
from onnx import TensorProto, helper

from yolo_edge.graph.graph import Graph, operation
from yolo_edge.graph.layers import Layer, layers_of

# Summing 50,176 terms in FP16 moves boxes visibly; Fast YOLO's 12,544 is under this.
WIDEST_FP16_SUM = 16384


def head_nodes(graph: Graph) -> set[str]:
    """The nodes after the last layer, which shape the grid and cost nothing in FP32."""
    last = graph.nodes.index(layers_of(graph)[-1].node)
    return {node.name for node in graph.nodes[last + 1 :]}


def wide_layers(graph: Graph) -> list[Layer]:
    return [layer for layer in layers_of(graph) if layer.weight[0].size > WIDEST_FP16_SUM]


def store_weight_as_half(layer: Layer) -> None:
    """Halve the stored weights, and leave the arithmetic in FP32."""
    graph, name = layer.graph, f"{layer.name}.weight"
    layer.weight = layer.weight.astype(np.float16)
    graph.insert_before(layer.node, operation("Cast", [name], f"{name}.fp32", to=TensorProto.FLOAT))
    layer.node.input[1] = f"{name}.fp32"


def sum_in_fp32(layer: Layer) -> None:
    """Prepare the form that TensorRT 11 takes for FP16 weights with an FP32 sum.

    That is casts up, the product, a cast down. With the bias inside, it stores FP32 weights.
    """
    graph, node = layer.graph, layer.node
    shape = (-1, *[1] * (layer.weight.ndim - 2))
    bias = graph.constant(f"{layer.name}.bias", layer.bias.reshape(shape))
    product = f"{layer.name}.product"
    add = helper.make_node("Add", [product, bias], node.output, f"{layer.name}.add")
    del node.input[2:]
    node.output[0] = product
    graph.nodes.insert(graph.nodes.index(node) + 1, add)
    store_weight_as_half(layer)


def convert_to_half(graph: Graph, fp32_nodes: Collection[str]) -> None:
    """Give every other node FP16 types, with casts where the two meet."""
    types = {graph.input.name: TensorProto.FLOAT}  # of the float activations
    casts = set()
    for node in list(graph.nodes):
        half = node.name not in fp32_nodes and node.op_type != "Cast"
        wanted, suffix = (TensorProto.FLOAT16, "fp16") if half else (TensorProto.FLOAT, "fp32")
        for index, name in enumerate(list(node.input)):
            converted = f"{name}.{suffix}"
            if index and node.op_type == "Resize":
                continue  # its scales are FP32 whatever it resizes
            if half and name in graph.weights and graph.weights[name].dtype == np.float32:
                graph.set_weight(node, index, converted, graph.weights[name].astype(np.float16))
            elif types.get(name, wanted) != wanted:
                if converted not in casts:
                    casts.add(converted)
                    graph.insert_before(node, operation("Cast", [name], converted, to=wanted))
                node.input[index] = converted
        if node.op_type != "QuantizeLinear":
            types.update(dict.fromkeys(node.output, wanted))
