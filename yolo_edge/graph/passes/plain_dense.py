"""Writing other exporters' dense layers as torch writes them, which is exact.

Requires: nothing.
Ensures: a row times a constant matrix is a Gemm with transposed weights, no `alpha` or `beta`,
and a bias for each output. What flattens its input is a Flatten, in the order C, H, W.
"""

from __future__ import annotations

import numpy as np
from onnx import NodeProto, helper

from yolo_edge.artifact.onnx_nodes import TO_NHWC, attribute
from yolo_edge.graph.cutting import Shapes, shapes_of
from yolo_edge.graph.graph import Graph
from yolo_edge.graph.layers import Layer


def write_plain_dense_layers(graph: Graph) -> None:
    shapes = shapes_of(graph)
    for node in [node for node in graph.nodes if node.op_type in ("Gemm", "MatMul")]:
        constants = [graph.weights.get(name) for name in node.input[1:] if name]
        is_row = len(shapes.get(node.input[0], ())) == 2 and shapes[node.input[0]][0] == 1
        weight, *bias = constants
        if not is_row or weight is None or weight.ndim != 2 or attribute(node, "transA", 0):
            continue
        if any(values is None for values in bias):
            continue
        alpha, beta = (np.float32(attribute(node, name, 1)) for name in ("alpha", "beta"))
        weight = weight if attribute(node, "transB", 0) else weight.T
        node.op_type = "Gemm"
        del node.attribute[:], node.input[2:]
        node.attribute.append(helper.make_attribute("transB", 1))
        layer = Layer(graph, node)
        layer.weight = np.ascontiguousarray(weight if alpha == 1 else weight * alpha)
        layer.bias = layer.bias + beta * np.ravel(bias[0] if bias else 0)  # type: ignore[arg-type]
        _flatten_by_channel(layer, graph.producer(layer.input), shapes)


def _flatten_by_channel(layer: Layer, flatten: NodeProto | None, shapes: Shapes) -> None:
    graph = layer.graph
    if flatten is None or flatten.op_type not in ("Flatten", "Reshape"):
        return
    shape = shapes.get(flatten.input[0], ())
    if len(shape) != 4 or shape[0] != 1:
        return
    flatten.op_type = "Flatten"
    del flatten.attribute[:], flatten.input[1:]
    turn = graph.producer(flatten.input[0])
    is_channels_last = (
        turn and turn.op_type == "Transpose" and attribute(turn, "perm", 0) == TO_NHWC
    )
    if turn and is_channels_last and all(map(graph.only_consumer, (turn.output[0], layer.input))):
        by_pixel = layer.weight.reshape(len(layer.weight), -1, shape[3])
        layer.weight = by_pixel.transpose(0, 2, 1).reshape(layer.weight.shape)
        flatten.input[0] = turn.input[0]
        graph.nodes.remove(turn)
