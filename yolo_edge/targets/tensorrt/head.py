"""Finding the last layers that the head's kernels can run.

The graph's last nodes are followed on indices in place of numbers. That shows where each value
comes from, however the network flattens, gathers and reorders them.
"""

from __future__ import annotations

import math
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto
from onnx.reference import ReferenceEvaluator

from yolo_edge.artifact.ends import GRID_VALUE
from yolo_edge.artifact.onnx_nodes import attribute
from yolo_edge.graph.cutting import Shapes, waists
from yolo_edge.graph.graph import Graph
from yolo_edge.graph.layers import Layer, layers_of

Indices = NDArray[np.int64]

MOVES = (
    *("Concat", "Flatten", "Gather", "Identity", "Reshape"),
    *("Slice", "Split", "Squeeze", "Transpose", "Unsqueeze"),
)
PLAIN = np.array((0, 0, -1, -np.inf, np.inf, 0, 1), GRID_VALUE)
STEPS: tuple[str, ...] = GRID_VALUE.names[1:]  # type: ignore[index]


class TracedLayer(NamedTuple):
    layer: Layer
    sources: NDArray[np.int32]  # (groups, columns)
    slope: float


class FoundHead(NamedTuple):
    input: str
    inputs: int
    layers: list[TracedLayer]
    grid: NDArray[Any]
    softmaxes: NDArray[np.int32]


class NoKernelError(Exception):
    pass


def find_head(graph: Graph, shapes: Shapes, after: str | None) -> FoundHead | None:
    """The longest head that leaves TensorRT a convolution, beyond the tensor `after`."""
    start = 0 if after is None else graph.position_after(after)
    for count, tensor in waists(graph):
        has_trunk = any(node.op_type == "Conv" for node in graph.nodes[start:count])
        if has_trunk and all(shapes.get(tensor, (0,))):
            with suppress(NoKernelError):
                found = Tracer(graph, tensor, shapes[tensor]).follow(graph.nodes[count:])
                return found if found.layers else None
    return None


class Tracer:
    """A tensor is an array of indices into `_recipes`, which say how each value is made."""

    def __init__(self, graph: Graph, tensor: str, shape: tuple[int, ...]) -> None:
        self._graph, self._input, self._shape = graph, tensor, shape
        self._known = {layer.name: layer for layer in layers_of(graph)}
        self._recipes, self._value_count = np.empty(0, GRID_VALUE), 0
        self._tensors: dict[str, Indices] = {}
        self._layers: list[TracedLayer] = []
        self._softmaxes: list[NDArray[np.int32]] = []

    def follow(self, nodes: list[NodeProto]) -> FoundHead:
        _need(all(n.op_type != "Conv" or self._is_pointwise(n) for n in nodes))  # spares the work
        self._tensors[self._input] = self._new_values(self._shape)
        for node in nodes:
            if node.output[0] in self._tensors:  # an activation, which its layer has taken
                continue
            if node.op_type in MOVES:
                self._move(node)
            elif node.name in self._known:
                self._multiply(self._known[node.name])
            else:
                self._squash(node)
        grid = self._recipes[self._read(self._graph.outputs[0].name)].ravel()
        softmaxes = np.array(self._softmaxes or np.zeros((0, 0)), np.int32)
        return FoundHead(self._input, math.prod(self._shape), self._layers, grid, softmaxes)

    def _is_pointwise(self, conv: NodeProto) -> bool:
        weight = self._graph.weights.get(conv.input[1])
        is_1x1 = weight is not None and weight.shape[2:] == (1, 1)
        return is_1x1 and not any(attribute(conv, "pads", []))

    def _move(self, node: NodeProto) -> None:
        moved = node.input if node.op_type == "Concat" else node.input[:1]
        given = {name: self._read(name) for name in moved}
        given.update({name: self._constant(name) for name in node.input[len(moved) :] if name})
        outputs = ReferenceEvaluator(node, opsets={"": self._graph.opset}).run(None, given)
        self._tensors.update(zip(node.output, map(np.asarray, outputs)))

    def _multiply(self, layer: Layer) -> None:
        node, vector = layer.node, self._recipes[self._read(layer.input)]
        _need(vector.size == layer.groups * layer.weight.shape[1] and _is_plain(vector, STEPS))
        _need(all(attribute(node, name, 1) == 1 for name in ("alpha", "beta")))
        _need(self._graph.weights.keys() >= set(node.input[1:]))
        _need(layer.bias.shape == (len(layer.weight),))
        output, slope = node.output[0], 1.0
        activation = self._graph.only_consumer(output)
        if activation is not None and activation.op_type in ("LeakyRelu", "Relu"):
            output = activation.output[0]
            slope = attribute(activation, "alpha", 0.01) if activation.op_type == "LeakyRelu" else 0
        self._layers.append(TracedLayer(layer, vector["source"].reshape(layer.groups, -1), slope))
        self._tensors[output] = self._new_values((1, len(layer.weight), *layer.weight.shape[2:]))

    def _squash(self, node: NodeProto) -> None:
        recipes = self._recipes[self._read(node.input[0])]
        changes = self._changes(node, recipes)
        _need(_is_plain(recipes, STEPS[STEPS.index(next(iter(changes))) :]))  # their order is fixed
        for step, value in changes.items():
            _need(np.broadcast_shapes(np.shape(value), recipes.shape) == recipes.shape)
            recipes[step] = value
        self._tensors[node.output[0]] = self._add(recipes)

    def _changes(self, node: NodeProto, recipes: NDArray[Any]) -> dict[str, Any]:
        kind, others = node.op_type, node.input[1:]
        if kind == "Sigmoid":
            return {"sigmoid": 1}
        if kind == "Softmax":
            return {"softmax": self._new_softmaxes(recipes, attribute(node, "axis", -1))}
        if kind == "Clip":
            names = [*others, "", ""]
            limits = zip(("low", "high"), names)
            return {step: self._constant(name) if name else PLAIN[step] for step, name in limits}
        if kind == "Mul" and others[0] == node.input[0]:
            return {"squared": 1}
        _need(kind in ("Mul", "Div"))
        factor = self._constant(others[0])
        return {"gain": factor if kind == "Mul" else 1 / factor}

    def _new_softmaxes(self, recipes: NDArray[Any], axis: int) -> Indices:
        spans = np.moveaxis(recipes, axis, -1)
        rows = spans["source"].reshape(-1, spans.shape[-1])
        _need(all(len(row) == rows.shape[1] for row in self._softmaxes[:1]))
        _need(np.all(spans["sigmoid"] == spans["sigmoid"][..., :1]))
        numbers = len(self._softmaxes) + np.arange(len(rows)).reshape(*spans.shape[:-1], 1)
        self._softmaxes.extend(rows)
        return np.moveaxis(numbers, -1, axis)

    def _new_values(self, shape: tuple[int, ...]) -> Indices:
        recipes = np.full(shape, PLAIN)
        recipes["source"] = self._value_count + np.arange(recipes.size).reshape(shape)
        self._value_count += recipes.size
        return self._add(recipes)

    def _add(self, recipes: NDArray[Any]) -> Indices:
        indices = len(self._recipes) + np.arange(recipes.size).reshape(recipes.shape)
        self._recipes = np.concatenate([self._recipes, recipes.ravel()])
        return indices

    def _read(self, name: str) -> Indices:
        _need(name in self._tensors)
        return self._tensors[name]

    def _constant(self, name: str) -> NDArray[Any]:
        _need(name in self._graph.weights)
        return self._graph.weights[name]


def _is_plain(recipes: NDArray[Any], steps: tuple[str, ...]) -> bool:
    return all(np.all(recipes[step] == PLAIN[step]) for step in steps)


def _need(condition: object) -> None:
    if not condition:
        raise NoKernelError
