"""Graphs in a row as one graph, and names that read well."""

from __future__ import annotations

from collections import Counter
from typing import Callable

from yolo_edge.graph.graph import Graph
from yolo_edge.spec import OUTPUT_NAME


def join(*graphs: Graph) -> Graph:
    """Each one's only output feeds the next. The input and the last output keep their names."""
    joined = Graph([], {}, graphs[0].input, graphs[-1].outputs)
    source = graphs[0].input.name
    for number, graph in enumerate(graphs):
        kept = {"": "", graph.input.name: source}
        if graph is graphs[-1]:
            kept[graph.outputs[0].name] = graph.outputs[0].name

        def rename(name: str, kept: dict[str, str] = kept, number: int = number) -> str:
            return kept.get(name, f"{number}.{name}")

        if [node.op_type for node in graph.nodes] != ["Identity"]:
            _add(joined, graph, rename)
            source = rename(graph.outputs[0].name)
    return joined


def _add(joined: Graph, graph: Graph, rename: Callable[[str], str]) -> None:
    joined.weights.update({rename(name): values for name, values in graph.weights.items()})
    for node in graph.nodes:
        node.input[:], node.output[:] = (
            list(map(rename, node.input)),
            list(map(rename, node.output)),
        )
        joined.nodes.append(node)


def name_nodes(graph: Graph) -> None:
    """Short names, such as conv3, that read well in Netron and in trtexec's flags."""
    counts: Counter[str] = Counter()
    renamed = {OUTPUT_NAME: OUTPUT_NAME}
    for node in graph.nodes:
        kind = "gemm" if node.op_type == "MatMul" else node.op_type.lower()
        counts[kind] += 1
        node.name = f"{kind}{counts[kind]}"
        node.input[:] = [renamed.get(name, name) for name in node.input]
        for index, name in enumerate(list(node.output)):
            node.output[index] = renamed.setdefault(name, f"{node.name}.out{index or ''}")
