"""A torch module as a simplified graph, without copying its weights."""

from __future__ import annotations

import io
import re
import warnings
from typing import Any, Callable
from unittest.mock import patch

import onnx
import onnxsim
import torch
from torch import Tensor, nn

from yolo_edge.checkpoints.canonical import Canonical
from yolo_edge.checkpoints.foreign_onnx import OnnxNetwork
from yolo_edge.errors import ModelError
from yolo_edge.export.fixed_shapes import FixedShapes
from yolo_edge.graph.graph import OPSET, Graph
from yolo_edge.graph.joining import join, name_nodes
from yolo_edge.graph.passes.explicit_padding import write_explicit_padding
from yolo_edge.graph.passes.plain_dense import write_plain_dense_layers
from yolo_edge.spec import INPUT_NAME, OUTPUT_NAME, ModelSpec


def trace(model: Canonical, spec: ModelSpec) -> Graph:
    if isinstance(model.network, OnnxNetwork):
        graph = join(
            _trace(_Step(model.normalise), spec.input_shape),
            model.network.to_graph(spec.input_shape, model.to_grid.shape),
            _trace(_Step(model.to_grid), model.to_grid.shape),
        )
        name_nodes(graph)
        write_plain_dense_layers(graph)
        write_explicit_padding(graph)
    else:
        graph = _trace(model, spec.input_shape)
        name_nodes(graph)
    graph.weights = graph.used_weights()
    return graph


class _Step(nn.Module):
    def __init__(self, step: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self._step = step

    def forward(self, values: Tensor) -> Tensor:
        return self._step(values)


def _trace(module: nn.Module, shape: tuple[int, ...]) -> Graph:
    weights = {name: tensor.numpy() for name, tensor in module.state_dict().items()}
    mode, forward = FixedShapes(), module.forward

    def with_fixed_shapes(values: Tensor) -> Any:
        with mode:
            return forward(values)

    try:
        with patch.object(module, "forward", with_fixed_shapes):
            # The weights are inputs here, so neither torch nor onnxsim holds copies of them.
            skeleton = onnxsim.simplify(_export_without_weights(module, shape))[0]
    except MemoryError:
        raise
    except Exception as error:  # a user's module can raise anything while it is traced
        cause = re.split(r"\n|\s*\[Caused by|\. Please", str(error).strip())[0][:300]
        named = (mode.places.get(word) for word in re.findall(r"(?:aten::|operator )(\w+)", cause))
        raise ModelError(
            f"The network cannot be written as ONNX opset {OPSET}{next(filter(None, named), '')} "
            f"({cause}). Replace that operation in its forward, and leave decoding and NMS out "
            "of it."
        ) from error
    return Graph.from_model(skeleton, weights)


def _export_without_weights(module: nn.Module, shape: tuple[int, ...]) -> onnx.ModelProto:
    buffer = io.BytesIO()
    # On a failure torch logs its whole graph, from C++, and turns that log on whatever it is told.
    torch._C._jit_set_onnx_log_enabled(False)
    silenced = patch.object(torch._C, "_jit_set_onnx_log_enabled", lambda *_: None)
    with warnings.catch_warnings(), torch.no_grad(), silenced:
        warnings.simplefilter("ignore")
        # The tracing exporter writes opset 17 directly, in a fraction of dynamo's start-up time.
        torch.onnx.export(
            module,
            (torch.zeros(shape),),
            buffer,  # type: ignore[arg-type]
            dynamo=False,
            export_params=False,
            do_constant_folding=False,
            opset_version=OPSET,
            input_names=[INPUT_NAME],
            output_names=[OUTPUT_NAME],
        )
    return onnx.load_from_string(buffer.getvalue())
