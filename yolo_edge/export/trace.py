"""A torch module as a simplified graph, without copying its weights."""

from __future__ import annotations

import io
import warnings
from collections import Counter

import onnx
import onnxsim
import torch
from torch import nn

from yolo_edge.errors import ModelError
from yolo_edge.graph.graph import OPSET, Graph
from yolo_edge.spec import INPUT_NAME, OUTPUT_NAME, ModelSpec


def trace(module: nn.Module, spec: ModelSpec) -> Graph:
    weights = {name: tensor.numpy() for name, tensor in module.state_dict().items()}
    try:
        # The weights are inputs here, so neither torch nor onnxsim holds copies of them.
        skeleton = _simplify(_export_without_weights(module, spec))
    except MemoryError:
        raise
    except Exception as error:  # a user's module can raise anything while it is traced
        cause = str(error).strip().partition("\n")[0]
        raise ModelError(
            f"The network cannot be written as ONNX opset {OPSET} ({cause}). Replace that "
            "operation in its forward, and leave decoding and NMS out of it."
        ) from error
    graph = Graph.from_model(skeleton, weights)
    _name_nodes(graph)
    graph.weights = graph.used_weights()
    return graph


def _export_without_weights(module: nn.Module, spec: ModelSpec) -> onnx.ModelProto:
    buffer = io.BytesIO()
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        # The tracing exporter writes opset 17 directly, in a fraction of dynamo's start-up time.
        torch.onnx.export(
            module,
            (torch.zeros(spec.input_shape),),
            buffer,  # type: ignore[arg-type]
            dynamo=False,
            export_params=False,
            do_constant_folding=False,
            opset_version=OPSET,
            input_names=[INPUT_NAME],
            output_names=[OUTPUT_NAME],
        )
    return onnx.load_from_string(buffer.getvalue())


def _simplify(model: onnx.ModelProto) -> onnx.ModelProto:
    simplified: onnx.ModelProto = onnxsim.simplify(model)[0]
    return simplified


def _name_nodes(graph: Graph) -> None:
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
