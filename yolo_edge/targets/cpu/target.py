"""An ONNX file for onnxruntime, which runs every layer in the chosen precision."""

from __future__ import annotations

from pathlib import Path
from typing import Collection, Mapping

from onnx import ValueInfoProto

from yolo_edge.artifact.calibration import TargetCalibration
from yolo_edge.errors import require
from yolo_edge.graph.graph import Graph
from yolo_edge.graph.layers import layers_of
from yolo_edge.progress import say
from yolo_edge.quantize.tensors import QuantizedTensor
from yolo_edge.targets.cpu.lowering import lower_for_cpu, quantized_tensors
from yolo_edge.targets.onnx_engine import require_onnx_name, save_with_record
from yolo_edge.targets.target import BuildInput, Written


class CpuTarget:
    name, signed = "cpu", False
    suffix, default_precision, device = ".onnx", "fp32", 0

    def quantized_tensors(self, graph: Graph) -> dict[str, QuantizedTensor]:
        return quantized_tensors(graph)

    def left_in_float(
        self, graph: Graph, errors: Mapping[str, float], types: Mapping[str, ValueInfoProto]
    ) -> list[str]:
        return []

    def precisions(
        self, graph: Graph, calibration: TargetCalibration, overflowing: Collection[str]
    ) -> dict[str, str]:
        return {layer.name: "INT8" for layer in layers_of(graph)}

    def prepare(self, output: Path) -> list[Path]:
        require_onnx_name(output)
        require("onnxruntime", "cpu")
        return []

    def can_run(self) -> bool:
        return True

    def fall_back(self) -> None:
        return None

    def write(self, source: BuildInput, scratch: Path, output: Path) -> Written:
        record = source.record
        if record.precision == "fp16":
            say("On the CPU, FP16 only halves the file. The arithmetic and the speed are FP32's.")
        lower_for_cpu(source.graph, record.spec, record.precision, source.calibration)
        save_with_record(source.graph, record, scratch)
        return Written(record)
