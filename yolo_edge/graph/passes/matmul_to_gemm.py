"""Writing a linear layer that has no bias as a Gemm. torch gives MatMul(x, Transpose(weights)).

Requires: nothing.
Ensures: every linear layer with constant weights is found by `layers_of`.
"""

from __future__ import annotations

from onnx import helper

from yolo_edge.graph.graph import Graph


def write_matmuls_as_gemm(graph: Graph) -> None:
    for node in [node for node in graph.nodes if node.op_type == "MatMul"]:
        transpose = graph.producer(node.input[1])
        if transpose is None or transpose.op_type != "Transpose":
            continue
        if transpose.input[0] in graph.weights and graph.only_consumer(node.input[1]) is node:
            graph.nodes.remove(transpose)
            node.op_type, node.input[1] = "Gemm", transpose.input[0]
            node.attribute.append(helper.make_attribute("transB", 1))
