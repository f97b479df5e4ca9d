"""Exact rewrites that leave every layer a Conv or a Gemm with its own weights and bias."""

from __future__ import annotations

import numpy as np
from onnx import helper

from yolo_edge.graph.graph import Graph, attribute
from yolo_edge.graph.layers import layers_of


def write_products_as_gemm(graph: Graph) -> None:
    """torch writes a linear layer that has no bias as MatMul(x, Transpose(weights))."""
    for node in [node for node in graph.nodes if node.op_type == "MatMul"]:
        transpose = graph.producer(node.input[1])
        if transpose is None or transpose.op_type != "Transpose":
            continue
        if transpose.input[0] in graph.weights and graph.only_consumer(node.input[1]) is node:
            graph.nodes.remove(transpose)
            node.op_type, node.input[1] = "Gemm", transpose.input[0]
            node.attribute.append(helper.make_attribute("transB", 1))


def fold_batch_norms(graph: Graph) -> None:
    for layer in layers_of(graph):
        norm = graph.only_consumer(layer.node.output[0])
        if norm is None or norm.op_type != "BatchNormalization":
            continue
        scale, shift, mean, variance = (graph.weights[name] for name in norm.input[1:])
        layer.bias = layer.bias - mean
        layer.scale_outputs(scale / np.sqrt(variance + attribute(norm, "epsilon", 1e-5)))
        layer.bias = layer.bias + shift
        layer.node.output[0] = norm.output[0]
        graph.nodes.remove(norm)
