"""Writing fully connected layers as 1x1 convolutions, which is exact.

Requires: `equalise`, if it is to run at all, since it cannot see through the Reshapes added here.
Ensures: each layer keeps its name and its output's name, and states its `kernel_shape`.
"""

from __future__ import annotations

import numpy as np
from onnx import helper

from yolo_edge.artifact.onnx_nodes import attribute
from yolo_edge.graph.chain import Chain
from yolo_edge.graph.graph import Graph
from yolo_edge.graph.layers import Layer


def write_all_as_convolutions(graph: Graph) -> None:
    """Rewrite each Gemm whose weights and bias are constants. Every node keeps its name."""
    for node in [node for node in graph.nodes if node.op_type == "Gemm"]:
        if attribute(node, "transA", 0) or not graph.weights.keys() >= set(node.input[1:]):
            continue
        layer = Layer(graph, node)
        if not attribute(node, "transB", 0):
            layer.weight = layer.weight.T
        if (alpha := attribute(node, "alpha", 1)) != 1:
            layer.weight = layer.weight * np.float32(alpha)
        layer.bias = layer.bias * np.float32(attribute(node, "beta", 1))
        write_as_convolution(layer)


def write_as_convolution(layer: Layer) -> None:
    """`layer` is a Gemm with no scaling, and its outputs on the weights' first axis."""
    graph, node = layer.graph, layer.node
    outputs, inputs = layer.weight.shape
    layer.weight = layer.weight.reshape(outputs, inputs, 1, 1)
    layer.bias = np.broadcast_to(layer.bias.ravel(), outputs)
    node.op_type = "Conv"
    del node.attribute[:]
    # Optional in ONNX, but TensorRT's parser needs it when the weights are quantized.
    node.attribute.append(helper.make_attribute("kernel_shape", [1, 1]))
    before = Chain(graph, layer.input, f"{layer.name}.input")
    before.reshape(-1, inputs, 1, 1)
    before.feed([node])
    # The activation stays next to the convolution, to fuse with it.
    last = layer.tail()[-1]
    after = Chain(graph, f"{layer.name}.planes", f"{layer.name}.output")
    after.reshape(-1, outputs)
    after.nodes[0].output[0], last.output[0] = last.output[0], f"{layer.name}.planes"
    graph.nodes.insert(graph.nodes.index(last) + 1, *after.nodes)
