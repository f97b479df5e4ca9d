"""Writing FP16 into a graph's types, for TensorRT 11, which has no builder flag for it.

Requires: every other pass, as they expect FP32 weights; and opset 19 if the graph has Q/DQ.
Ensures: only the named nodes compute in FP32, with a Cast wherever the two types meet. The
output stays FP32.
"""

from __future__ import annotations

from typing import Collection

import numpy as np
from onnx import TensorProto

from yolo_edge.graph.graph import Graph, operation


def convert_to_half(graph: Graph, fp32_nodes: Collection[str]) -> None:
    types = {graph.input.name: graph.input.type.tensor_type.elem_type}  # of the float activations
    casts = set()
    for node in list(graph.nodes):
        half = node.name not in fp32_nodes and node.op_type != "Cast"
        wanted, suffix = (TensorProto.FLOAT16, "fp16") if half else (TensorProto.FLOAT, "fp32")
        for index, name in enumerate(list(node.input)):
            converted = f"{name}.{suffix}"
            if index and node.op_type == "Resize":
                continue  # its scales are FP32 whatever it resizes
            if half and name in graph.weights and graph.weights[name].dtype == np.float32:
                graph.set_weight(node, index, converted, graph.weights[name].astype(np.float16))
            elif types.get(name, wanted) != wanted:
                if converted not in casts:
                    casts.add(converted)
                    graph.insert_before(node, operation("Cast", [name], converted, to=wanted))
                node.input[index] = converted
        if node.op_type != "QuantizeLinear":
            types.update(dict.fromkeys(node.output, wanted))
    for name in (output.name for output in graph.outputs):
        if types[name] == TensorProto.FLOAT16:
            producer = next(node for node in graph.nodes if name in node.output)
            producer.output[list(producer.output).index(name)] = f"{name}.fp16"
            graph.nodes.append(operation("Cast", [f"{name}.fp16"], name, to=TensorProto.FLOAT))
