"""The layers of a graph that hold weights, and what lies between them."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Mapping

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, ValueInfoProto

from yolo_edge.artifact.onnx_nodes import attribute
from yolo_edge.graph.graph import Graph

Floats = NDArray[np.float32]

# Scaling a channel by a positive number commutes with each of these.
SCALE_PRESERVING = ("LeakyRelu", "Relu", "MaxPool", "Flatten")


@dataclass
class Layer:
    """A Conv, or a Gemm with transposed weights. Either has its outputs on the weights' axis 0."""

    graph: Graph
    node: NodeProto

    @property
    def name(self) -> str:
        return str(self.node.name)

    @property
    def input(self) -> str:
        return str(self.node.input[0])

    @property
    def groups(self) -> int:
        return int(attribute(self.node, "group", 1))

    @property
    def weight(self) -> Floats:
        return self.graph.weights[self.node.input[1]]

    @weight.setter
    def weight(self, values: Floats) -> None:
        self.graph.set_weight(self.node, 1, f"{self.name}.weight", values)

    @property
    def bias(self) -> Floats:
        if len(self.node.input) < 3:
            return np.zeros(len(self.weight), np.float32)
        return self.graph.weights[self.node.input[2]]

    @bias.setter
    def bias(self, values: Floats) -> None:
        self.graph.set_weight(self.node, 2, f"{self.name}.bias", values.astype(np.float32))

    def products(self, types: Mapping[str, ValueInfoProto]) -> int:
        """The multiplications that it does for one frame."""
        return tensor_size(types[self.node.output[0]]) * int(self.weight[0].size)

    def per_output(self, values: Floats) -> Floats:
        """`values`, one per output, shaped to broadcast over the weights."""
        return values.reshape(-1, *[1] * (self.weight.ndim - 1))

    def scale_outputs(self, factors: Floats) -> None:
        self.weight = self.weight * self.per_output(factors.astype(np.float32))
        self.bias = self.bias * factors

    def tail(self) -> list[NodeProto]:
        """The layer, then the activation, pooling and flattening that only it feeds."""
        nodes = [self.node]
        while (following := self.graph.only_consumer(nodes[-1].output[0])) is not None:
            if following.op_type not in SCALE_PRESERVING:
                break
            nodes.append(following)
        return nodes

    def tail_output(self) -> str:
        return str(self.tail()[-1].output[0])

    def negative_slope(self) -> float:
        slope = 1.0
        for node in self.tail():
            if node.op_type in ("LeakyRelu", "Relu"):
                slope *= attribute(node, "alpha", 0.01) if node.op_type == "LeakyRelu" else 0
        return slope


def tensor_size(tensor: ValueInfoProto) -> int:
    return math.prod(side.dim_value or 1 for side in tensor.type.tensor_type.shape.dim)


def layers_of(graph: Graph) -> list[Layer]:
    return [
        Layer(graph, node)
        for node in graph.nodes
        if (node.op_type == "Conv" or (node.op_type == "Gemm" and attribute(node, "transB", 0)))
        and node.input[1] in graph.weights
    ]
