"""An ONNX engine's graph, from which parts are taken as models of their own."""

from __future__ import annotations

from collections import defaultdict
from typing import Any, Sequence

import onnx
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from yolo_edge.artifact.onnx_nodes import TO_NCHW, TO_NHWC
from yolo_edge.spec import INPUT_NAME, OUTPUT_NAME


class EngineGraph:
    """Its parts take and give bytes with the channels last, as onnxruntime keeps them."""

    def __init__(self, content: bytes) -> None:
        self._model = onnx.load_model_from_string(content)
        self._graph = self._model.graph
        self._weights = {tensor.name: tensor for tensor in self._graph.initializer}

    def is_constant(self, name: str) -> bool:
        return name in self._weights

    def constant(self, node: NodeProto, index: int) -> NDArray[Any]:
        return numpy_helper.to_array(self._weights[node.input[index]])

    def weight_shape(self, nodes: Sequence[NodeProto]) -> Sequence[int]:
        """Of the one convolution among `nodes`."""
        names = (name for node in self._with_dequantizers(nodes) for name in node.input)
        shapes = (list(self._weights[name].dims) for name in names if name in self._weights)
        return max(shapes, key=len)

    def unbranched_nodes(self) -> list[NodeProto]:
        """From the input on, for as long as each tensor has one reader."""
        readers = defaultdict(list)
        for node in self._graph.node:
            for name in node.input:
                readers[name].append(node)
        nodes, tensor = [], INPUT_NAME
        while len(readers[tensor]) == 1:
            nodes += readers[tensor]
            tensor = nodes[-1].output[0]
        return nodes

    def part(self, nodes: Sequence[NodeProto]) -> bytes:
        """A model of these nodes in a row, for an input of any size. It pads nothing."""
        inner = self._with_dequantizers(nodes)
        read = {name for node in inner for name in node.input}
        last = helper.make_node("Transpose", nodes[-1].output, [OUTPUT_NAME], perm=TO_NHWC)
        graph = helper.make_graph(
            [_from_input(nodes[0].input[0]), *inner, last],
            "part",
            [_bytes(INPUT_NAME, (None,) * 3)],
            [_bytes(OUTPUT_NAME, (None,) * 3)],
            [tensor for name, tensor in self._weights.items() if name in read],
        )
        for pads in (item for node in graph.node for item in node.attribute if item.name == "pads"):
            pads.ints[:] = [0] * len(pads.ints)
        model = helper.make_model(
            graph, ir_version=self._model.ir_version, opset_imports=self._model.opset_import
        )
        return bytes(model.SerializeToString())

    def pointwise(self, quantized_convolution: NodeProto, weight: NDArray[Any]) -> bytes:
        """A model of that node as a 1x1 convolution, with weights of (outputs, inputs)."""
        inputs = list(quantized_convolution.input)
        name = inputs[3] = f"{inputs[3]}.pointwise"
        self._weights[name] = numpy_helper.from_array(weight.reshape(*weight.shape, 1, 1), name)
        return self.part([helper.make_node("QLinearConv", inputs, quantized_convolution.output)])

    def drop_first(self, nodes: Sequence[NodeProto], shape: tuple[int, int, int]) -> bytes:
        """The model that is left, whose input is the output of `nodes`."""
        entry = _from_input(nodes[-1].output[0])
        for node in self._with_dequantizers(nodes):
            self._graph.node.remove(node)
        self._graph.node.insert(0, entry)
        self._graph.input[0].CopyFrom(_bytes(INPUT_NAME, shape))
        return bytes(self._model.SerializeToString())

    def _with_dequantizers(self, nodes: Sequence[NodeProto]) -> list[NodeProto]:
        """Those of the nodes' weights and biases come first."""
        read = {name for node in nodes if node.op_type == "Conv" for name in node.input[1:]}
        return [*(node for node in self._graph.node if node.output[0] in read), *nodes]


def _from_input(tensor: str) -> NodeProto:
    return helper.make_node("Transpose", [INPUT_NAME], [tensor], perm=TO_NCHW)


def _bytes(name: str, shape: Sequence[int | None]) -> ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.UINT8, (1, *shape))
