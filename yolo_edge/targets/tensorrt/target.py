"""TensorRT's two targets. They share a calibration and a lowering, but write different files."""

from __future__ import annotations

import importlib.util
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Collection, Mapping

from onnx import ValueInfoProto

from yolo_edge.artifact.calibration import TargetCalibration
from yolo_edge.artifact.record import is_onnx
from yolo_edge.errors import InputError, SetupError
from yolo_edge.graph.graph import Graph
from yolo_edge.graph.layers import layers_of
from yolo_edge.graph.storage import save_graph
from yolo_edge.progress import say
from yolo_edge.quantize.tensors import QuantizedTensor
from yolo_edge.runtime.cuda.device import open_gpu
from yolo_edge.runtime.cuda.host import gpu_monitor
from yolo_edge.runtime.tensorrt.library import import_tensorrt
from yolo_edge.runtime.tensorrt.plan import capacity_of, origin_of
from yolo_edge.targets.onnx_engine import require_onnx_name, save_with_record
from yolo_edge.targets.target import BuildInput, Written
from yolo_edge.targets.tensorrt.budget import layer_costs, worth_keeping_in_fp16
from yolo_edge.targets.tensorrt.builder import build_plan, is_strongly_typed, trtexec_flags
from yolo_edge.targets.tensorrt.layers import int8_layers, is_narrow
from yolo_edge.targets.tensorrt.lowering import lower_for_tensorrt, quantized_tensors

FIRST_STRONGLY_TYPED = 11


class _TensorRt:
    name, signed = "tensorrt", True
    default_precision = "fp16"

    def quantized_tensors(self, graph: Graph) -> dict[str, QuantizedTensor]:
        return quantized_tensors(graph)

    def left_in_float(
        self, graph: Graph, errors: Mapping[str, float], types: Mapping[str, ValueInfoProto]
    ) -> list[str]:
        return worth_keeping_in_fp16(graph, errors, layer_costs(graph, types))

    def precisions(
        self, graph: Graph, calibration: TargetCalibration, overflowing: Collection[str]
    ) -> dict[str, str]:
        found = {
            layer.name: f"FP16 ({'narrow' if is_narrow(layer) else 'sensitive'})"
            for layer in layers_of(graph)
        }
        found.update({name: "FP32 (overflows)" for name in found if name in overflowing})
        found.update({layer.name: "INT8" for layer in int8_layers(graph, calibration, overflowing)})
        return found

    def _lower(self, source: BuildInput, strongly_typed: bool) -> set[str]:
        precision, overflowing = source.record.precision, source.overflowing
        if overflowing and precision != "fp32":
            say(f"These stay in FP32, as they could overflow FP16: {', '.join(overflowing)}.")
        return lower_for_tensorrt(
            source.graph, precision, source.calibration, strongly_typed, overflowing
        )


class TensorRtPlan(_TensorRt):
    """A plan, built by this machine's TensorRT for one of its GPUs."""

    suffix = ".engine"

    def __init__(self, device: int = 0) -> None:
        self.device = device

    def prepare(self, output: Path) -> list[Path]:
        if is_onnx(output):
            raise InputError(f"A TensorRT plan cannot be named {output}. End its name in .engine.")
        open_gpu(self.device)
        return [_timing_cache(output)]

    def can_run(self) -> bool:
        return True

    def write(self, source: BuildInput, scratch: Path, output: Path) -> Written:
        gpu, trt, record = open_gpu(self.device), import_tensorrt(), source.record
        fp32_nodes, cache = self._lower(source, is_strongly_typed(trt)), _timing_cache(output)
        with tempfile.TemporaryDirectory(dir=scratch.parent) as folder:
            lowered = Path(folder, "lowered.onnx")
            save_graph(source.graph, lowered)
            source.graph.weights.clear()  # TensorRT makes its own copies
            try:
                with gpu:
                    free, _ = gpu.cuda.mem_get_info()
                    plan = build_plan(trt, lowered, record.precision, fp32_nodes, free, cache)
            except gpu.cuda.Error as error:
                raise SetupError(f"{gpu.name} failed: {error}. Check {gpu_monitor()}.") from error
        scratch.write_bytes(plan)
        return Written(replace(record, plan=origin_of(plan, trt, gpu), built_for=capacity_of(gpu)))


class TensorRtGraph(_TensorRt):
    """The lowered ONNX graph that one major version of TensorRT takes. It needs no GPU."""

    device = 0

    def __init__(self, version: int) -> None:
        self._version, self.suffix = version, f".trt{version}.onnx"

    def prepare(self, output: Path) -> list[Path]:
        require_onnx_name(output)
        return []

    def can_run(self) -> bool:
        return importlib.util.find_spec("onnxruntime") is not None

    def write(self, source: BuildInput, scratch: Path, output: Path) -> Written:
        fp32_nodes = self._lower(source, self._version >= FIRST_STRONGLY_TYPED)
        record = replace(source.record, graph_for=self._version)
        save_with_record(source.graph, record, scratch)
        return Written(record, trtexec_flags(self._version, record.precision, fp32_nodes))


def _timing_cache(output: Path) -> Path:
    return output.with_name(f"timing.trt{import_tensorrt().__version__}.cache")
