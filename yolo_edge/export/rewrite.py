"""Exact rewrites that leave every layer a Conv or a Gemm with its own weights and bias."""

from __future__ import annotations

import numpy as np
from onnx import helper

from yolo_edge.graph.graph import Graph, attribute
from yolo_edge.graph.layers import layers_of


def simplify_layers(graph: Graph) -> None:
    _write_products_as_gemm(graph)
    _fold_batch_norms(graph)
    _fold_input_gain(graph)


def _write_products_as_gemm(graph: Graph) -> None:
    """torch writes a linear layer that has no bias as MatMul(x, Transpose(weights))."""
    for node in [node for node in graph.nodes if node.op_type == "MatMul"]:
        transpose = graph.producer(node.input[1])
        if transpose is None or transpose.op_type != "Transpose":
            continue
        if transpose.input[0] in graph.weights and graph.only_consumer(node.input[1]) is node:
            graph.nodes.remove(transpose)
            node.op_type, node.input[1] = "Gemm", transpose.input[0]
            node.attribute.append(helper.make_attribute("transB", 1))


def _fold_batch_norms(graph: Graph) -> None:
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


def _fold_input_gain(graph: Graph) -> None:
    """The input's offset cannot follow: the first layer pads with zeros after it."""
    for layer in layers_of(graph)[:1]:
        product = graph.producer(layer.input)
        if product is None or product.op_type != "Mul" or graph.only_consumer(layer.input) is None:
            continue
        gain = graph.weights.get(product.input[1])
        if gain is not None and gain.shape in ((), (1, 3, 1, 1)) and layer.groups == 1:
            layer.weight = layer.weight * gain
            layer.node.input[0] = product.input[0]
            graph.nodes.remove(product)
