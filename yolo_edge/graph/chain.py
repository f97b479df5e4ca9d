"""New nodes in a row, each reading the one before."""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np
from numpy.typing import ArrayLike
from onnx import NodeProto

from yolo_edge.graph.graph import Graph, operation


class Chain:
    def __init__(self, graph: Graph, source: str, name: str) -> None:
        self._graph, self._name = graph, name
        self.nodes: list[NodeProto] = []
        self.output = source

    def add(
        self, op_type: str, *after: ArrayLike, before: Sequence[ArrayLike] = (), **attributes: Any
    ) -> None:
        """`before` and `after` are the inputs around the chain's tensor: constants, or names."""
        name = f"{self._name}.{op_type.lower()}{len(self.nodes)}"
        inputs = [
            given if isinstance(given, str) else self._graph.constant(f"{name}.{index}", given)
            for index, given in enumerate([*before, *after])
        ]
        inputs.insert(len(before), self.output)
        self.nodes.append(operation(op_type, inputs, name, **attributes))
        self.output = name

    def reshape(self, *shape: int) -> None:
        self.add("Reshape", np.array(shape, np.int64))

    def feed(self, readers: Sequence[NodeProto]) -> None:
        """Make `readers` read the chain's source through the chain."""
        source = self.nodes[0].input[0]
        for node in readers:
            node.input[:] = [self.output if name == source else name for name in node.input]
        self._graph.insert_before(min(readers, key=self._graph.nodes.index), *self.nodes)

    def replace(self, node: NodeProto, output: str) -> str:
        self.nodes[-1].output[0] = output
        self._graph.insert_before(node, *self.nodes)
        self._graph.nodes.remove(node)
        return output
