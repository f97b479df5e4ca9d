"""An ONNX graph whose weights are numpy arrays.

Protobuf copies a tensor at every step and frees none until the whole model goes, which YOLOv1's
1.1 GB cannot afford on a Jetson.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Callable, Collection

import numpy as np
import onnx
from numpy.typing import ArrayLike, NDArray
from onnx import NodeProto, ValueInfoProto, helper, numpy_helper, shape_inference

OPSET = 17  # the highest that JetPack 5 reads
IR_VERSIONS = {17: 8, 19: 9}
LARGE_TENSOR = 1024


@dataclass
class Graph:
    nodes: list[NodeProto]
    weights: dict[str, NDArray[Any]]
    input: ValueInfoProto
    outputs: list[ValueInfoProto]
    opset: int = OPSET
    metadata: dict[str, str] = field(default_factory=dict)

    @classmethod
    def from_model(cls, model: onnx.ModelProto, outside: dict[str, NDArray[Any]]) -> Graph:
        """Copy `model`, whose inputs may include the weights in `outside`."""
        weights = {t.name: numpy_helper.to_array(t) for t in model.graph.initializer}
        weights.update(outside)
        nodes = []
        for node in model.graph.node:
            if node.op_type == "Constant":
                weights[node.output[0]] = numpy_helper.to_array(node.attribute[0].t)
            else:
                nodes.append(NodeProto.FromString(node.SerializeToString()))
        inputs = [value for value in model.graph.input if value.name not in weights]
        image, *outputs = (
            ValueInfoProto.FromString(value.SerializeToString())
            for value in (inputs[0], *model.graph.output)
        )
        opset = next(entry.version for entry in model.opset_import if entry.domain == "")
        metadata = {entry.key: entry.value for entry in model.metadata_props}
        return cls(nodes, weights, image, outputs, opset, metadata)

    def to_model(self, weights_as_inputs: Collection[str] = ()) -> onnx.ModelProto:
        """The graph with its small weights. Large ones are left out, or declared as inputs."""
        small = [
            numpy_helper.from_array(values, name)
            for name, values in self.used_weights().items()
            if values.size < LARGE_TENSOR
        ]
        declared = [describe(name, self.weights[name]) for name in weights_as_inputs]
        graph = helper.make_graph(self.nodes, "yolo", [self.input, *declared], self.outputs, small)
        model = helper.make_model(
            graph,
            producer_name="yolo-edge",
            ir_version=IR_VERSIONS[self.opset],
            opset_imports=[helper.make_opsetid("", self.opset)],
        )
        helper.set_model_props(model, self.metadata)
        return model

    def skeleton(self) -> onnx.ModelProto:
        """A valid model of a few kilobytes, for the tools that would copy every weight."""
        return self.to_model(weights_as_inputs=self.large_weights())

    def types(self) -> dict[str, ValueInfoProto]:
        inferred = shape_inference.infer_shapes(self.skeleton()).graph
        return {value.name: value for value in (self.input, *inferred.value_info, *self.outputs)}

    def rewrite(self, tool: Callable[[onnx.ModelProto], onnx.ModelProto]) -> None:
        """Put the skeleton through `tool`."""
        new = Graph.from_model(tool(self.skeleton()), self.large_weights())
        self.nodes, self.weights, self.opset = new.nodes, new.weights, new.opset

    def used_weights(self) -> dict[str, NDArray[Any]]:
        names = (name for node in self.nodes for name in node.input)
        return {name: self.weights[name] for name in names if name in self.weights}

    def large_weights(self) -> dict[str, NDArray[Any]]:
        return {k: v for k, v in self.used_weights().items() if v.size >= LARGE_TENSOR}

    def consumers(self, tensor: str) -> list[NodeProto]:
        return [node for node in self.nodes if tensor in node.input]

    def only_consumer(self, tensor: str) -> NodeProto | None:
        consumers = self.consumers(tensor)
        is_output = any(output.name == tensor for output in self.outputs)
        return consumers[0] if len(consumers) == 1 and not is_output else None

    def producer(self, tensor: str) -> NodeProto | None:
        return next((node for node in self.nodes if tensor in node.output), None)

    def position_after(self, tensor: str) -> int:
        """How many nodes have run once `tensor` is made."""
        return [tensor in node.output for node in self.nodes].index(True) + 1

    def constant(self, name: str, values: ArrayLike) -> str:
        self.weights[name] = np.asarray(values)
        return name

    def set_weight(self, node: NodeProto, index: int, name: str, values: ArrayLike) -> None:
        """Give `node` its own new weight, and free the old one unless it is shared."""
        node.input.extend([""] * (index + 1 - len(node.input)))
        old, node.input[index] = node.input[index], name
        if not self.consumers(old):
            self.weights.pop(old, None)
        self.constant(name, values)

    def insert_before(self, node: NodeProto, *new: NodeProto) -> None:
        position = self.nodes.index(node)
        self.nodes[position:position] = new


def describe(name: str, values: NDArray[Any]) -> ValueInfoProto:
    kind = helper.np_dtype_to_tensor_dtype(values.dtype)
    return helper.make_tensor_value_info(name, kind, values.shape)


def operation(op_type: str, inputs: list[str], output: str, **attributes: Any) -> NodeProto:
    return helper.make_node(op_type, inputs, [output], name=output, **attributes)
