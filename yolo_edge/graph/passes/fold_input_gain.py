"""Folding the input's scaling into the first layer's weights, which is exact.

The input's offset cannot be folded too, because the first layer pads with zeros after it.

Requires: `write_matmuls_as_gemm`, so that the first layer is found.
Ensures: no Mul by a constant for each colour feeds an ungrouped first layer.
"""

from __future__ import annotations

from yolo_edge.graph.graph import Graph
from yolo_edge.graph.layers import layers_of


def fold_input_gain(graph: Graph) -> None:
    for layer in layers_of(graph)[:1]:
        product = graph.producer(layer.input)
        if product is None or product.op_type != "Mul" or graph.only_consumer(layer.input) is None:
            continue
        gain = graph.weights.get(product.input[1])
        if gain is not None and gain.shape in ((), (1, 3, 1, 1)) and layer.groups == 1:
            layer.weight = layer.weight * gain
            layer.node.input[0] = product.input[0]
            graph.nodes.remove(product)
