"""Moving a layer's max pooling ahead of its activation, which then has a quarter of the values.

That is exact, because the activation never falls.

Requires: `fold_batch_norms`, so that the activation directly follows the layer.
Ensures: the last tensor of `layer.tail()` keeps its name and its values.
"""

from __future__ import annotations

from yolo_edge.graph.layers import Layer


def pool_before_activation(layer: Layer) -> None:
    tail = layer.tail()
    if [node.op_type for node in tail[1:3]] in (["LeakyRelu", "MaxPool"], ["Relu", "MaxPool"]):
        activation, pool = tail[1:3]
        position = layer.graph.nodes.index(activation)
        layer.graph.nodes.remove(pool)
        layer.graph.nodes.insert(position, pool)
        source, between, output = activation.input[0], activation.output[0], pool.output[0]
        pool.input[0], pool.output[0] = source, between
        activation.input[0], activation.output[0] = between, output
