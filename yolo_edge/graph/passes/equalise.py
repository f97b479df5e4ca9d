"""Cross-layer equalisation: evening out a tensor's channels, so that one INT8 range suits them all.

A layer's output channel is divided, and the next layer's input channel multiplied, by the same
number. That passes unchanged through ReLU, leaky ReLU and max pooling, so the result is the same.

Requires: `fold_batch_norms`, and float weights that nothing has quantized yet.
Ensures: the graph's tensors are those that a calibration's ranges and means describe.
"""

from __future__ import annotations

from typing import Iterator, Mapping

import numpy as np

from yolo_edge.graph.graph import Graph
from yolo_edge.graph.layers import Floats, Layer, layers_of


def layer_pairs(graph: Graph) -> Iterator[tuple[Layer, Layer]]:
    """Each layer whose output goes to one other layer alone, with that layer."""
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
