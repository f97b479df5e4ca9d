"""Export in, checked engine and record out. The old engine stays until the new one has passed."""

from __future__ import annotations

import importlib.util
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from yolo_edge.engines.check import Checks
from yolo_edge.engines.source import Source, calibration_files, open_source
from yolo_edge.engines.tensorrt_builder import build_plan, is_strongly_typed, trtexec_flags
from yolo_edge.errors import BuildError, InputError, SetupError, require
from yolo_edge.files import check_outputs
from yolo_edge.graph.storage import save_graph
from yolo_edge.progress import say
from yolo_edge.quantize.for_cpu import lower_for_cpu
from yolo_edge.quantize.for_tensorrt import lower_for_tensorrt
from yolo_edge.quantize.sites import CPU, TENSORRT
from yolo_edge.runtime.device import open_gpu
from yolo_edge.runtime.host import gpu_monitor
from yolo_edge.runtime.plan import capacity_of, origin_of
from yolo_edge.runtime.record import METADATA_KEY, Record, is_onnx, record_path
from yolo_edge.runtime.trt import import_tensorrt
from yolo_edge.staging import staged

REHEARSED_VERSION = 10  # every version of TensorRT is given the same ranges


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
    outputs = [request.output, record_path(request.output)]
    if on_gpu:
        open_gpu(request.device)  # a missing GPU is the first thing to say
        outputs.append(_timing_cache(request))
    check_outputs(outputs, [request.export, *calibration_files(request.calibration)])
    can_run = on_gpu or request.graph_for is None or importlib.util.find_spec("onnxruntime")
    with staged(request.output) as scratch:
        flags: list[str] = []
        if on_gpu:
            record, checks = _write_plan(request, scratch)
        else:
            record, checks, flags = _write_graph(request, scratch)
        record_path(scratch).write_text(record.to_json(), encoding="utf-8")
        if not can_run:
            return Built(None, flags)
        return Built(checks.run(scratch, request.precision, request.device), flags)


def rehearse_int8(export: Path) -> None:
    """Build from the stored plan for each backend, so that a bad one never reaches the robot."""
    for backend, version in (("the CPU", None), ("TensorRT", REHEARSED_VERSION)):
        say(f"Trying the INT8 plan for {backend}{', on the CPU' * bool(version)}.")
        with tempfile.TemporaryDirectory(dir=export.parent) as folder:
            engine = Path(folder, export.name).with_suffix(".int8.onnx")
            try:
                built = build_engine(BuildRequest(export, engine, "int8", graph_for=version))
            except BuildError as error:
                raise BuildError(
                    f"The export was not written, as `build --int8` would refuse its plan for "
                    f"{backend}. {error} To export with no plan, leave out --calib."
                ) from error
        say(f"Its output on the probes is {built.probe_error:.1%} from the float model's.")


def _write_graph(request: BuildRequest, path: Path) -> tuple[Record, Checks, list[str]]:
    precision, version = request.precision, request.graph_for
    if version is None:
        require("onnxruntime", "cpu")
    source = open_source(
        request.export, precision, request.calibration, TENSORRT if version else CPU
    )
    flags = []
    if version is None:
        lower_for_cpu(source.graph, source.record.spec, precision, source.scheme)
    else:
        fp32_nodes = _lower(source, request, version >= 11)
        flags = trtexec_flags(version, precision, fp32_nodes)
    record = _engine_record(source.record, request)
    source.graph.metadata[METADATA_KEY] = record.to_json()
    save_graph(source.graph, path)
    return record, source.checks, flags


def _write_plan(request: BuildRequest, path: Path) -> tuple[Record, Checks]:
    gpu, trt = open_gpu(request.device), import_tensorrt()
    precision = request.precision
    source = open_source(request.export, precision, request.calibration, TENSORRT)
    record, checks = _engine_record(source.record, request), source.checks
    fp32_nodes = _lower(source, request, is_strongly_typed(trt))
    timing_cache = _timing_cache(request)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        lowered = Path(folder, "lowered.onnx")
        save_graph(source.graph, lowered)
        del source  # TensorRT makes its own copies of the weights
        try:
            with gpu:
                free, _ = gpu.cuda.mem_get_info()
                plan = build_plan(trt, lowered, precision, fp32_nodes, free, timing_cache)
        except gpu.cuda.Error as error:
            raise SetupError(f"{gpu.name} failed: {error}. Check {gpu_monitor()}.") from error
    path.write_bytes(plan)
    return replace(record, plan=origin_of(plan, trt, gpu), built_for=capacity_of(gpu)), checks


def _lower(source: Source, request: BuildRequest, strongly_typed: bool) -> set[str]:
    if source.overflowing and request.precision != "fp32":
        say(f"Kept in FP32, as they could overflow FP16: {', '.join(source.overflowing)}.")
    return lower_for_tensorrt(
        source.graph, request.precision, source.scheme, strongly_typed, source.overflowing
    )


def _timing_cache(request: BuildRequest) -> Path:
    return request.output.with_name(f"timing.trt{import_tensorrt().__version__}.cache")


def _engine_record(export: Record, request: BuildRequest) -> Record:
    return replace(
        export,
        precision=request.precision,
        source=str(request.export),
        graph_for=request.graph_for,
        calib=None if request.calibration is None else str(request.calibration),
    )
