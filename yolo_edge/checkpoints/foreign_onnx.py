"""A YOLOv1 that someone else exported to ONNX."""

from __future__ import annotations

from contextlib import contextmanager
from pathlib import Path
from typing import Any, Iterator, Mapping

import onnx
import onnxsim
import torch
from onnx import TensorProto, compose, helper, version_converter
from torch import Tensor, nn

from yolo_edge.artifact.metadata import RECORD_KEY
from yolo_edge.artifact.onnx_file import read_metadata
from yolo_edge.artifact.onnx_nodes import TO_NHWC
from yolo_edge.checkpoints.checkpoint import Checkpoint
from yolo_edge.checkpoints.user_module import describe_module
from yolo_edge.errors import ModelError
from yolo_edge.graph.graph import IR_VERSIONS, OPSET, Graph, operation
from yolo_edge.runtime.cpu.session import open_session
from yolo_edge.text import listed

NAME = "ONNX"
OLDEST_RUNNABLE_OPSET = 7
ONNX_DOMAINS = ("", "ai.onnx")
DECODES = {"If", "Loop", "NonMaxSuppression", "NonZero", "Scan"}
RAW_OUTPUT = "Export the network again with its last layer's output alone, and no decoding or NMS."


def read_onnx(path: Path, settings: Mapping[str, Any]) -> Checkpoint:
    if RECORD_KEY in read_metadata(path):
        raise ModelError(
            f"{path} is an ONNX file that yolo-edge has already exported. Go on with "
            "`yolo-edge build`."
        )
    network = OnnxNetwork(path)
    if network.size and settings.get("size", network.size) != network.size:
        raise ModelError(
            f"{path} takes a {network.size[0]}x{network.size[1]} input, but the spec gives "
            "another `size`. Leave it out."
        )
    return describe_module(network, NAME, network.size)


class OnnxNetwork(nn.Module):
    """Runs the file as it is, so that the export is checked against the original."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path
        with self._explaining("cannot be read"):
            model = onnx.load(path)
        _check_operators(model, path)
        image = _image_input(model, path)
        sides = [side.dim_value for side in image.type.tensor_type.shape.dim]
        self._input, self._channels_last = image.name, sides[1] != 3
        height, width = sides[1:3] if self._channels_last else sides[2:]
        self.size = (width, height) if min(width, height) > 0 else None
        with self._explaining("cannot be run"):
            if _opset_of(model) < OLDEST_RUNNABLE_OPSET:
                model = version_converter.convert_version(model, OLDEST_RUNNABLE_OPSET)
            self._session = open_session(model.SerializeToString())

    def forward(self, image: Tensor) -> Tensor:
        image = image.permute(TO_NHWC) if self._channels_last else image
        return torch.from_numpy(self._session.run(None, {self._input: image.numpy()})[0])

    def to_graph(self, shape: tuple[int, ...], output_shape: tuple[int, ...]) -> Graph:
        """Simplified, in our opset, and for one NCHW image of this shape."""
        with self._explaining(f"cannot be converted to opset {OPSET}"):
            model = onnx.load(self._path)
            _fix_input(model, _image_input(model, self._path), shape, self._channels_last)
            output = model.graph.output[0]
            output.CopyFrom(
                helper.make_tensor_value_info(output.name, TensorProto.FLOAT, output_shape)
            )
            # First, so that what was computed from shapes is constant: the converter needs that.
            if _opset_of(model) > OPSET:
                model = onnxsim.simplify(model)[0]
            model = version_converter.convert_version(model, OPSET)
            model.ir_version = IR_VERSIONS[OPSET]
            model = onnxsim.simplify(model)[0]
            compose.add_prefix(model, "network.", inplace=True)
            onnx.checker.check_graph(model.graph, _checker_context())
        graph = Graph.from_model(model, {})
        graph.metadata = {}
        return graph

    @contextmanager
    def _explaining(self, failure: str) -> Iterator[None]:
        try:
            yield
        except MemoryError:
            raise
        except Exception as error:  # onnx's and onnxruntime's errors share no narrower base
            cause = " ".join(str(error).split())[-300:]
            raise ModelError(
                f"{self._path} {failure} ({cause}). Export it again, with opset {OPSET}."
            ) from error


def _checker_context() -> Any:
    context = onnx.checker.C.CheckerContext()
    context.ir_version, context.opset_imports = IR_VERSIONS[OPSET], {"": OPSET}
    return context


def _opset_of(model: onnx.ModelProto) -> int:
    return next(int(entry.version) for entry in model.opset_import if entry.domain in ONNX_DOMAINS)


def _check_operators(model: onnx.ModelProto, path: Path) -> None:
    kinds = {node.op_type for node in model.graph.node}
    if found := kinds & DECODES:
        raise ModelError(f"{path} decodes its own boxes, with {listed(found)}. {RAW_OUTPUT}")
    if len(model.graph.output) != 1:
        names = listed([output.name for output in model.graph.output])
        raise ModelError(f"{path} must have one output, and has: {names}. {RAW_OUTPUT}")
    if any("Quantize" in kind or kind.startswith("QLinear") for kind in kinds):
        raise ModelError(f"{path} is already quantized. Name the float model that it came from.")
    if found := {node.op_type for node in model.graph.node if node.domain not in ONNX_DOMAINS}:
        raise ModelError(
            f"{path} has operators that are not ONNX's own: {listed(found)}. Name the file as it "
            "was first exported, before any runtime optimised it."
        )


def _image_input(model: onnx.ModelProto, path: Path) -> onnx.ValueInfoProto:
    weights = {tensor.name for tensor in model.graph.initializer}
    inputs = [value for value in model.graph.input if value.name not in weights]
    for image in inputs if len(inputs) == 1 else ():
        kind = image.type.tensor_type
        sides = [side.dim_value for side in kind.shape.dim]
        is_one_image = len(sides) == 4 and sides[0] <= 1 and 3 in (sides[1], sides[3])
        if is_one_image and kind.elem_type == TensorProto.FLOAT:
            return image  # type: ignore[no-any-return]
    raise ModelError(
        f"{path} takes {listed(list(map(helper.printable_value_info, inputs)))}. Export it again "
        "with one float32 input: an image of three channels, in a batch of 1 or of any size."
    )


def _fix_input(
    model: onnx.ModelProto, image: onnx.ValueInfoProto, shape: tuple[int, ...], channels_last: bool
) -> None:
    name, graph = image.name, model.graph
    if channels_last:  # this cancels the transposition that such a model starts with
        graph.node.insert(0, operation("Transpose", [f"{name}.nchw"], name, perm=TO_NHWC))
        name += ".nchw"
    # Old files list their weights as inputs too, which would keep them from being constants.
    del graph.input[:], graph.value_info[:]
    graph.input.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))
    model.ir_version = max(model.ir_version, 4)
