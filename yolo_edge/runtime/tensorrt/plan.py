"""An engine file, checked against its record, with its TensorRT plan made ready to enqueue."""

from __future__ import annotations

import warnings
from io import BufferedReader
from pathlib import Path
from typing import Any

from yolo_edge.artifact.ends import Ends
from yolo_edge.artifact.engine_file import file_digest, read_engine
from yolo_edge.artifact.record import GpuCapacity, PlanOrigin, Record, record_path
from yolo_edge.errors import InferenceError, ModelError
from yolo_edge.runtime.cuda.device import Gpu
from yolo_edge.runtime.cuda.host import power_mode
from yolo_edge.runtime.tensorrt.library import (
    fresh_logger,
    import_tensorrt,
    logged_cause,
    logged_warning,
    start,
)
from yolo_edge.spec import INPUT_NAME, OUTPUT_NAME

OTHER_DEVICE = "across different models of devices"  # in TensorRT's warning, from 8.5 to 10


def origin_of(engine: BufferedReader, trt: Any, gpu: Gpu) -> PlanOrigin:
    return PlanOrigin(trt.__version__, gpu.name, file_digest(engine))


def capacity_of(gpu: Gpu) -> GpuCapacity:
    return GpuCapacity(gpu.multiprocessors, power_mode() if gpu.integrated else None)


def open_engine(path: Path, record: Record, gpu: Gpu) -> tuple[Plan, Ends]:
    trt = import_tensorrt()
    fix = f"Rebuild it on this machine: {record.rebuild_command(path)}"
    with path.open("rb") as file:
        _check_origin(path, record.plan, origin_of(file, trt, gpu), fix)
        if record.built_for is not None:
            _check_capacity(path, record.built_for, gpu, fix)
        plan, ends = read_engine(file)
    # Each object keeps its maker alive, so the context alone holds all three.
    runtime = start(trt.Runtime, fresh_logger(trt))
    engine = runtime.deserialize_cuda_engine(plan)
    context = None if engine is None else engine.create_execution_context()
    if context is None:
        raise ModelError(
            f"{path} could not be loaded. {logged_cause()}. Free GPU memory if short. {fix}"
        )
    # Without a count, TensorRT's warning is all there is. It also comes for harmless changes.
    if record.built_for is None and (warning := logged_warning(OTHER_DEVICE)):
        message = f"{path} may be for another GPU or power mode. TensorRT said: {warning} {fix}"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    return Plan(context), ends


class Plan:
    """A trunk's input and output have the same names as a whole network's."""

    def __init__(self, context: Any) -> None:
        self._context = context

    def bind(self, source: int, target: int) -> None:
        for name, address in ((INPUT_NAME, source), (OUTPUT_NAME, target)):
            if not self._context.set_tensor_address(name, address):
                raise InferenceError(f"The engine refused its {name} buffer. {logged_cause()}")

    def enqueue(self, stream: Any) -> None:
        if not self._context.execute_async_v3(stream.handle):
            raise InferenceError(f"The engine could not be run. {logged_cause()}")


def _check_origin(path: Path, built: PlanOrigin | None, here: PlanOrigin, fix: str) -> None:
    if built is None or built.sha256 != here.sha256:
        raise ModelError(
            f"{path} is cut short, or is not the plan that {record_path(path).name} "
            f"describes. {fix}"
        )
    if built != here:
        raise ModelError(
            f"{path} was built with TensorRT {built.tensorrt} on {built.gpu}, but this is "
            f"TensorRT {here.tensorrt} on {here.gpu}. {fix}"
        )


def _check_capacity(path: Path, built: GpuCapacity, gpu: Gpu, fix: str) -> None:
    here = capacity_of(gpu)
    change = f"{path} was built for {built}, but {gpu.name} now has {here}."
    if built.multiprocessors > here.multiprocessors:
        way_back = "If the power mode changed, `sudo nvpmodel -m N` restores it. "
        raise ModelError(
            f"{change} It could hang or give wrong results. {way_back * gpu.integrated}{fix}"
        )
    if built.multiprocessors < here.multiprocessors:
        message = f"{change} It runs, but may be slower than it could be. {fix}"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
