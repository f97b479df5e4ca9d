"""Evening out channels between layers, so that one INT8 range suits a whole tensor.

A layer's output channel is divided, and the next layer's input channel multiplied, by the same
number. The network's function does not change.
"""

from __future__ import annotations

from typing import Iterator, Mapping

import numpy as np

from yolo_edge.graph.graph import Graph
from yolo_edge.graph.layers import Floats, Layer, layers_of

# A channel that calibration never saw fire may yet fire on the robot: do not amplify it freely.
FLOOR = 1 / 16


def layer_pairs(graph: Graph) -> Iterator[tuple[Layer, Layer]]:
    layers = layers_of(graph)
    by_input = {layer.input: layer for layer in layers if layer.groups == 1}
    for layer in layers:
        link = layer.tail_output()
        if link in by_input and graph.only_consumer(link) is not None:
            yield layer, by_input[link]


def choose_divisors(graph: Graph, peaks: Mapping[str, Floats]) -> dict[str, Floats]:
    """Meet halfway between even activations and even weights. `peaks` is by tensor and channel."""
    divisors = {}
    for layer, following in layer_pairs(graph):
        channels = len(layer.weight)
        activations = peaks[following.input].reshape(channels, -1).max(axis=1)
        weights = _by_input_channel(following, channels)
        sizes = np.sqrt(np.einsum("oct,oct->c", weights, weights))
        ratios = np.sqrt(_floored(activations) / _floored(sizes))
        divisors[layer.name] = (ratios / np.median(ratios)).astype(np.float32)
    return divisors


def equalise(graph: Graph, divisors: Mapping[str, Floats]) -> None:
    for layer, following in layer_pairs(graph):
        divisor = divisors[layer.name]
        layer.scale_outputs(np.reciprocal(divisor))
        scaled = _by_input_channel(following, len(divisor)) * divisor[:, np.newaxis]
        following.weight = scaled.reshape(following.weight.shape)


def _by_input_channel(layer: Layer, channels: int) -> Floats:
    return layer.weight.reshape(len(layer.weight), channels, -1)


def _floored(values: Floats) -> Floats:
    return np.maximum(values, float(values.mean()) * FLOOR or 1.0)
