"""A float graph cut after chosen tensors, so that each can be read, or changed, on the way."""

from __future__ import annotations

from typing import Any, Collection, Dict, Sequence

from numpy.typing import NDArray
from onnx import NodeProto, helper, numpy_helper

from yolo_edge.graph.graph import IR_VERSIONS, Graph, describe
from yolo_edge.runtime.cpu.session import open_session

Values = Dict[str, NDArray[Any]]

# Larger weights go in as inputs, which onnxruntime does not copy. Smaller ones run faster inside.
LARGEST_COPIED = 1 << 24


class Stages:
    """Stage i ends with the tensor `cuts[i]`, and the last stage with the graph's output."""

    def __init__(self, graph: Graph, cuts: Collection[str], watched: Collection[str] = ()) -> None:
        self._graph = graph
        self.types = graph.types()
        ends = {n: end for end, node in enumerate(graph.nodes, 1) for n in node.output if n in cuts}
        self.cuts = list(ends)
        bounds = [0, *ends.values(), len(graph.nodes)]
        self._stages = []
        for start, end in zip(bounds, bounds[1:]):
            later = {name for node in graph.nodes[end:] for name in node.input}
            kept = later.union(watched, [output.name for output in graph.outputs])
            self._stages.append((self._open(graph.nodes[start:end], kept), kept))

    def __len__(self) -> int:
        return len(self._stages)

    def advance(self, values: Values, stage: int) -> Values:
        """Run one stage, and keep only what is watched or still needed."""
        session, kept = self._stages[stage]
        if session is not None:
            known = {**self._graph.weights, **values}
            outputs = session.run(None, {v.name: known[v.name] for v in session.get_inputs()})
            values = {**values, **{v.name: x for v, x in zip(session.get_outputs(), outputs)}}
        return {name: value for name, value in values.items() if name in kept}

    def finish(self, values: Values, first_stage: int = 0) -> Values:
        for stage in range(first_stage, len(self)):
            values = self.advance(values, stage)
        return values

    def _open(self, nodes: Sequence[NodeProto], kept: Collection[str]) -> Any:
        weights = self._graph.weights
        made = [name for node in nodes for name in node.output]
        read = {name for node in nodes for name in node.input if name}.difference(made)
        copied = {n for n in read if n in weights and weights[n].size <= LARGEST_COPIED}
        graph = helper.make_graph(
            nodes,
            "stage",
            [describe(n, weights[n]) if n in weights else self.types[n] for n in read - copied],
            [helper.make_empty_tensor_value_info(name) for name in made if name in kept],
            [numpy_helper.from_array(weights[name], name) for name in copied],
        )
        opset = self._graph.opset
        model = helper.make_model(
            graph, ir_version=IR_VERSIONS[opset], opset_imports=[helper.make_opsetid("", opset)]
        )
        return open_session(model.SerializeToString()) if graph.output else None
