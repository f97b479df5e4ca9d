"""Folding each batch norm into the weights and bias of the layer before it, which is exact.

Requires: `write_matmuls_as_gemm`, or a batch norm after a linear layer with no bias would stay.
Ensures: no BatchNormalization is the only reader of a layer's output.
"""

from __future__ import annotations

import numpy as np

from yolo_edge.artifact.onnx_nodes import attribute
from yolo_edge.graph.graph import Graph
from yolo_edge.graph.layers import layers_of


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
