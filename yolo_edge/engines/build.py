"""Export in, checked engine and record out. The old engine stays until the new one has passed."""

from __future__ import annotations

import importlib.util
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from yolo_edge.engines.check import TOLERANCES, check_probes
from yolo_edge.engines.source import open_source
from yolo_edge.engines.tensorrt_builder import build_plan, is_strongly_typed, trtexec_flags
from yolo_edge.errors import InputError, SetupError, require
from yolo_edge.files import refuse_overwrite, staged
from yolo_edge.graph.probes import Probes
from yolo_edge.graph.storage import save_graph
from yolo_edge.quantize.for_cpu import lower_for_cpu
from yolo_edge.quantize.for_tensorrt import lower_for_tensorrt
from yolo_edge.runtime.device import open_gpu
from yolo_edge.runtime.plan import origin_of
from yolo_edge.runtime.record import METADATA_KEY, Record, is_onnx, record_path
from yolo_edge.runtime.trt import import_tensorrt

FIXES = {
    "fp32": "Export the checkpoint again, and please report this if it persists.",
    "fp16": "This model needs more range or precision: build with --fp32.",
    "int8": "Calibrate on more, and more varied, images, or build with --fp16.",
}


@dataclass(frozen=True)
class BuildRequest:
    export: Path
    output: Path
    precision: str
    on_gpu: bool = False
    calibration: Path | None = None
    graph_for: int | None = None
    device: int = 0


@dataclass(frozen=True)
class Built:
    probe_error: float | None  # None when nothing here can run the file
    trtexec_flags: list[str]


def build_engine(request: BuildRequest) -> Built:
    on_gpu = request.on_gpu
    if is_onnx(request.output) == on_gpu:
        kind, suffix = ("A TensorRT plan", ".engine") if on_gpu else ("An ONNX graph", ".onnx")
        raise InputError(f"{kind} cannot be named {request.output}. End its name in {suffix}.")
    refuse_overwrite(request.output, request.export)
    can_run = on_gpu or request.graph_for is None or importlib.util.find_spec("onnxruntime")
    with staged(request.output) as scratch:
        flags: list[str] = []
        if on_gpu:
            record, probes = _write_plan(request, scratch)
        else:
            record, probes, flags = _write_graph(request, scratch)
        record_path(scratch).write_text(record.to_json(), encoding="utf-8")
        if not can_run:
            return Built(None, flags)
        tolerance, fix = TOLERANCES[request.precision], FIXES[request.precision]
        return Built(check_probes(scratch, probes, tolerance, fix, request.device), flags)


def _write_graph(request: BuildRequest, path: Path) -> tuple[Record, Probes, list[str]]:
    precision, version = request.precision, request.graph_for
    if version is None:
        require("onnxruntime", "cpu")
    source = open_source(request.export, precision, request.calibration, path.parent)
    flags = []
    if version is None:
        lower_for_cpu(source.graph, source.record.spec, precision, source.plan)
    else:
        fp32_nodes = lower_for_tensorrt(source.graph, precision, source.plan, version >= 11)
        flags = trtexec_flags(version, precision, fp32_nodes)
    record = _engine_record(source.record, request)
    source.graph.metadata[METADATA_KEY] = record.to_json()
    save_graph(source.graph, path)
    return record, source.probes, flags


def _write_plan(request: BuildRequest, path: Path) -> tuple[Record, Probes]:
    gpu, trt = open_gpu(request.device), import_tensorrt()
    precision = request.precision
    source = open_source(request.export, precision, request.calibration, path.parent)
    record, probes = _engine_record(source.record, request), source.probes
    fp32_nodes = lower_for_tensorrt(source.graph, precision, source.plan, is_strongly_typed(trt))
    timing_cache = request.output.with_name(f"timing.trt{trt.__version__}.cache")
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        lowered = Path(folder, "lowered.onnx")
        save_graph(source.graph, lowered)
        del source  # TensorRT makes its own copies of the weights
        try:
            with gpu:
                free, _ = gpu.cuda.mem_get_info()
                plan = build_plan(trt, lowered, precision, fp32_nodes, free, timing_cache)
        except gpu.cuda.Error as error:
            raise SetupError(f"{gpu.name} failed: {error}. Check `nvidia-smi`.") from error
    path.write_bytes(plan)
    return replace(record, plan=origin_of(plan, trt, gpu)), probes


def _engine_record(export: Record, request: BuildRequest) -> Record:
    source = str(request.export)
    return replace(export, precision=request.precision, source=source, graph_for=request.graph_for)
