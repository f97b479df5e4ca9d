"""Evening out channels between layers, so that one INT8 range suits a whole tensor.

A layer's output channel is divided, and the next layer's input channel multiplied, by the same
number. The network's function does not change.
"""

from __future__ import annotations

from typing import Iterator, Mapping

import numpy as np

from yolo_edge.graph.graph import Graph
from yolo_edge.graph.layers import Floats, Layer, layers_of


def layer_pairs(graph: Graph) -> Iterator[tuple[Layer, Layer]]:
    layers = layers_of(graph)
    by_input = {layer.input: layer for layer in layers if layer.groups == 1}
    for layer in layers:
        link = layer.tail_output()
        if link in by_input and graph.only_consumer(link) is not None:
            yield layer, by_input[link]


def equalise(graph: Graph, divisors: Mapping[str, Floats]) -> None:
    for layer, following in layer_pairs(graph):
        if (divisor := divisors.get(layer.name)) is not None:
            layer.scale_outputs(np.reciprocal(divisor))
            shape = following.weight.shape
            scaled = following.weight.reshape(shape[0], len(divisor), -1) * divisor[:, np.newaxis]
            following.weight = scaled.reshape(shape)
