"""Which layers are worth their cost in FP16."""

from __future__ import annotations

import math
from typing import Mapping, NamedTuple

import numpy as np
from onnx import ValueInfoProto

from yolo_edge.graph.graph import Graph
from yolo_edge.graph.layers import layers_of

ACCEPTED_ERROR = 0.03**2  # a 3% change in scores is lost in the noise of mAP
# FP16 doubles a layer's cost, so these are the most that the engine can slow down and grow.
MOST_PRODUCTS, MOST_WEIGHTS = 0.1, 0.04
LEAST_RETURN = 3  # a layer's share of the error, over its share of the cost


class Cost(NamedTuple):
    products: int
    weights: int


def layer_costs(graph: Graph, types: Mapping[str, ValueInfoProto]) -> dict[str, Cost]:
    costs = {}
    for layer in layers_of(graph):
        extents = types[layer.node.output[0]].type.tensor_type.shape.dim[2:]
        positions = math.prod(extent.dim_value or 1 for extent in extents)
        costs[layer.name] = Cost(positions * layer.weight.size, layer.weight.size)
    return costs


def worth_keeping_in_fp16(
    graph: Graph, errors: Mapping[str, float], costs: Mapping[str, Cost]
) -> list[str]:
    """Of the layers' inputs in `errors`, those to leave unrounded: the best return first."""
    whole = np.sum(list(costs.values()), axis=0)
    shares: dict[str, np.typing.NDArray[np.float64]] = {}
    for layer in layers_of(graph):
        if layer.input in errors:
            shares[layer.input] = shares.get(layer.input, 0) + costs[layer.name] / whole
    total = left = sum(errors.values())
    room, kept = np.array([MOST_PRODUCTS, MOST_WEIGHTS]), []
    for name in sorted(shares, key=lambda name: -errors[name] / shares[name].max()):
        pays = errors[name] > LEAST_RETURN * total * shares[name].max()
        if left > ACCEPTED_ERROR and pays and (shares[name] <= room).all():
            kept.append(name)
            left, room = left - errors[name], room - shares[name]
    return kept
