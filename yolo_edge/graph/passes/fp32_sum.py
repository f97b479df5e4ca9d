"""The form that TensorRT 11 takes for FP16 weights with an FP32 sum: cast up, multiply, cast down.

The bias moves to an Add of its own. Left in the layer, it makes TensorRT store FP32 weights.

Requires: `equalise`, if it is to run at all, since the layer's weights are then fixed.
Ensures: `convert_to_half` completes the form, if it is told to keep this layer in FP32.
"""

from __future__ import annotations

from onnx import helper

from yolo_edge.graph.layers import Layer
from yolo_edge.graph.passes.fp16_weights import store_weight_as_half


def sum_in_fp32(layer: Layer) -> None:
    graph, node = layer.graph, layer.node
    shape = (-1, *[1] * (layer.weight.ndim - 2))
    bias = graph.constant(f"{layer.name}.bias", layer.bias.reshape(shape))
    product = f"{layer.name}.product"
    add = helper.make_node("Add", [product, bias], node.output, f"{layer.name}.add")
    del node.input[2:]
    node.output[0] = product
    graph.nodes.insert(graph.nodes.index(node) + 1, add)
    store_weight_as_half(layer)
