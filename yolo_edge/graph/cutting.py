"""Cutting the first or last nodes off a graph."""

from __future__ import annotations

from typing import Dict, Tuple

from onnx import TensorProto, helper

from yolo_edge.graph.graph import Graph

Shapes = Dict[str, Tuple[int, ...]]


def shapes_of(graph: Graph) -> Shapes:
    """A side that cannot be inferred is 0."""
    values = graph.types().values()
    return {v.name: tuple(side.dim_value for side in v.type.tensor_type.shape.dim) for v in values}


def waists(graph: Graph) -> list[tuple[int, str]]:
    """Each (n, tensor) such that only `tensor` passes from the first n nodes to the rest."""
    last_read = {name: index for index, node in enumerate(graph.nodes) for name in node.input}
    last_read.update({output.name: len(graph.nodes) for output in graph.outputs})
    live, found = {graph.input.name}, []
    for count, node in enumerate(graph.nodes, 1):
        live = {name for name in (*live, *node.output) if last_read.get(name, -1) >= count}
        if len(live) == 1:
            found.append((count, *live))
    return found  # type: ignore[return-value]


def start_at(graph: Graph, tensor: str, shape: tuple[int, ...]) -> None:
    """`tensor` is a waist, and becomes the input."""
    del graph.nodes[: graph.position_after(tensor)]
    graph.input = helper.make_tensor_value_info(tensor, TensorProto.FLOAT, shape)
    graph.weights = graph.used_weights()


def end_at(graph: Graph, tensor: str, shape: tuple[int, ...]) -> None:
    """`tensor` is a waist, and becomes the output."""
    del graph.nodes[graph.position_after(tensor) :]
    graph.outputs = [helper.make_tensor_value_info(tensor, TensorProto.FLOAT, shape)]
    graph.weights = graph.used_weights()


def rename_ends(graph: Graph, input_name: str, output_name: str) -> None:
    names = {graph.input.name: input_name, graph.outputs[0].name: output_name}
    for node in graph.nodes:
        node.input[:] = [names.get(name, name) for name in node.input]
        node.output[:] = [names.get(name, name) for name in node.output]
    graph.input.name, graph.outputs[0].name = input_name, output_name
