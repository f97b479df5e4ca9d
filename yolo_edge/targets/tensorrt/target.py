"""TensorRT's two targets. They share a calibration and a lowering, but write different files."""

from __future__ import annotations

import importlib.util
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Collection, Mapping

from onnx import ValueInfoProto

from yolo_edge.artifact.calibration import TargetCalibration
from yolo_edge.artifact.ends import Ends
from yolo_edge.artifact.engine_file import write_engine
from yolo_edge.artifact.record import is_onnx
from yolo_edge.errors import InputError, SetupError
from yolo_edge.graph.graph import Graph
from yolo_edge.graph.layers import layers_of
from yolo_edge.graph.storage import save_graph
from yolo_edge.progress import say
from yolo_edge.quantize.tensors import QuantizedTensor
from yolo_edge.runtime.cuda.device import open_gpu
from yolo_edge.runtime.cuda.host import gpu_monitor
from yolo_edge.runtime.cuda.kernels.stem_layout import LEAST_CAPABILITY
from yolo_edge.runtime.tensorrt.library import import_tensorrt
from yolo_edge.runtime.tensorrt.plan import capacity_of, origin_of
from yolo_edge.targets.onnx_engine import require_onnx_name, save_with_record
from yolo_edge.targets.report import show_stages
from yolo_edge.targets.target import BuildInput, Target, Written
from yolo_edge.targets.tensorrt.budget import layer_costs, worth_keeping_in_fp16
from yolo_edge.targets.tensorrt.builder import build_plan, is_strongly_typed, trtexec_flags
from yolo_edge.targets.tensorrt.layers import int8_layers, is_narrow
from yolo_edge.targets.tensorrt.lowering import quantized_tensors
from yolo_edge.targets.tensorrt.split import Split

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

    def fall_back(self) -> Target | None:
        return None

    def _lower(self, source: BuildInput, split: Split, typed: bool) -> tuple[Ends, set[str]]:
        precision = source.record.precision
        ends, fp32_nodes = split.lower(precision, source.calibration, typed, source.overflowing)
        names = [node.name for node in source.graph.nodes if node.name in source.overflowing]
        if names and precision != "fp32":
            say(f"These stay in FP32, as they could overflow FP16: {', '.join(names)}.")
        return ends, fp32_nodes


class TensorRtPlan(_TensorRt):
    """An engine for one of this machine's GPUs: split, unless it is in FP32 or `whole`."""

    suffix = ".engine"

    def __init__(self, device: int = 0, whole: bool = False) -> None:
        self.device, self._whole, self._was_split = device, whole, False

    def prepare(self, output: Path) -> list[Path]:
        if is_onnx(output):
            raise InputError(f"A TensorRT plan cannot be named {output}. End its name in .engine.")
        open_gpu(self.device)
        return [_timing_cache(output)]

    def can_run(self) -> bool:
        return True

    def precisions(
        self, graph: Graph, calibration: TargetCalibration, overflowing: Collection[str]
    ) -> dict[str, str]:
        head = self._split(graph, "int8", overflowing).layer_names().get("head", ())
        in_tensorrt = super().precisions(graph, calibration, overflowing)
        return {**in_tensorrt, **dict.fromkeys(head, "INT8 weights")}

    def fall_back(self) -> Target | None:
        return TensorRtPlan(self.device, whole=True) if self._was_split else None

    def write(self, source: BuildInput, scratch: Path, output: Path) -> Written:
        gpu, trt, precision = open_gpu(self.device), import_tensorrt(), source.record.precision
        split = self._split(source.graph, precision, source.overflowing)
        stages = split.layer_names()
        self._was_split = len(stages) > 1
        show_stages(stages)
        ends, fp32_nodes = self._lower(source, split, is_strongly_typed(trt))
        cache, layout = _timing_cache(output), ends.stem.trunk_format if ends.stem else None
        with tempfile.TemporaryDirectory(dir=scratch.parent) as folder:
            lowered = Path(folder, "lowered.onnx")
            save_graph(source.graph, lowered)
            source.graph.weights.clear()  # TensorRT makes its own copies
            try:
                with gpu:
                    free, _ = gpu.cuda.mem_get_info()
                    plan = build_plan(trt, lowered, precision, fp32_nodes, free, cache, layout)
            except gpu.cuda.Error as error:
                raise SetupError(f"{gpu.name} failed: {error}. Check {gpu_monitor()}.") from error
        write_engine(scratch, plan, ends)
        with scratch.open("rb") as file:
            record = replace(source.record, plan=origin_of(file, trt, gpu), ends=ends.names)
        return Written(replace(record, built_for=capacity_of(gpu)))

    def _split(self, graph: Graph, precision: str, overflowing: Collection[str]) -> Split:
        if self._whole or precision == "fp32":
            return Split.whole(graph)
        return Split.of(graph, overflowing, open_gpu(self.device).capability >= LEAST_CAPABILITY)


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
        typed = self._version >= FIRST_STRONGLY_TYPED
        _, fp32_nodes = self._lower(source, Split.whole(source.graph), typed)
        record = replace(source.record, graph_for=self._version)
        save_with_record(source.graph, record, scratch)
        return Written(record, trtexec_flags(self._version, record.precision, fp32_nodes))


def _timing_cache(output: Path) -> Path:
    return output.with_name(f"timing.trt{import_tensorrt().__version__}.cache")
