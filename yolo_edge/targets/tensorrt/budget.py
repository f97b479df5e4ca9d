"""Which layers of an INT8 TensorRT engine are worth their cost in FP16."""

from __future__ import annotations

from typing import Mapping, NamedTuple

import numpy as np
from onnx import ValueInfoProto

from yolo_edge.graph.graph import Graph
from yolo_edge.graph.layers import layers_of, tensor_size
from yolo_edge.targets.tensorrt.layers import is_narrow

ACCEPTED_ERROR = 0.03**2  # a 3% change in scores is lost in the noise of mAP
MOST_SLOWDOWN, MOST_GROWTH = 0.05, 0.04  # of the engine's time, and of its weights' size
LEAST_RETURN = 3  # a layer must remove this many times its share of the cost from the error

# Microseconds for each INT8 product, each byte of weights, and each value that passes in or out of
# an FP16 layer. Fitted to TensorRT 8's times on 8 SMs, which docs/performance.md lists.
PRODUCT_US, WEIGHT_BYTE_US, CONVERSION_US = 0.049e-6, 6.1e-6, 69e-6


class Cost(NamedTuple):
    """A layer's work on one frame, and an estimate of its time in each precision."""

    products: int
    weights: int
    inputs: int
    outputs: int
    narrow: bool  # then it runs in FP16 anyway, and its input arrives in FP16

    @property
    def int8_us(self) -> float:
        return self.products * PRODUCT_US + self.weights * WEIGHT_BYTE_US

    @property
    def fp16_us(self) -> float:
        """For a small layer, converting the tensors around it costs far more than its products."""
        converted = self.outputs + (0 if self.narrow else self.inputs)
        return 2 * self.int8_us + converted * CONVERSION_US

    @property
    def usual_us(self) -> float:
        return self.fp16_us if self.narrow else self.int8_us


def layer_costs(graph: Graph, types: Mapping[str, ValueInfoProto]) -> dict[str, Cost]:
    costs = {}
    for layer in layers_of(graph):
        inputs, outputs = (tensor_size(types[name]) for name in (layer.input, layer.node.output[0]))
        costs[layer.name] = Cost(
            layer.products(types), layer.weight.size, inputs, outputs, is_narrow(layer)
        )
    return costs


def worth_keeping_in_fp16(
    graph: Graph, errors: Mapping[str, float], costs: Mapping[str, Cost]
) -> list[str]:
    """Of the layers' inputs in `errors`, those to leave unquantized, the best bargain first."""
    whole = np.sum([(cost.usual_us, cost.weights) for cost in costs.values()], axis=0)
    shares: dict[str, np.typing.NDArray[np.float64]] = {}  # of the time, and of the size
    for layer in layers_of(graph):
        cost = costs[layer.name]
        if layer.input in errors and not cost.narrow:
            added = cost.fp16_us - cost.int8_us, cost.weights
            shares[layer.input] = shares.get(layer.input, 0) + added / whole
    total = left = sum(errors.values())
    room, kept = np.array([MOST_SLOWDOWN, MOST_GROWTH]), []
    for name in sorted(shares, key=lambda name: -errors[name] / shares[name].max()):
        pays = errors[name] > LEAST_RETURN * total * shares[name].max()
        if left > ACCEPTED_ERROR and pays and (shares[name] <= room).all():
            kept.append(name)
            left, room = left - errors[name], room - shares[name]
    return kept
