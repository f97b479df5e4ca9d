"""A TensorRT plan, checked against its record and made ready to enqueue."""

from __future__ import annotations

import hashlib
from pathlib import Path
from typing import Any

from yolo_edge.errors import InferenceError, ModelError
from yolo_edge.runtime.device import Gpu
from yolo_edge.runtime.record import PlanOrigin, Record, record_path
from yolo_edge.runtime.trt import fresh_logger, import_tensorrt, logged_cause, start
from yolo_edge.spec import INPUT_NAME, OUTPUT_NAME


def origin_of(plan: bytes | memoryview, trt: Any, gpu: Gpu) -> PlanOrigin:
    return PlanOrigin(trt.__version__, gpu.name, hashlib.sha256(plan).hexdigest())


class PlanEngine:
    def __init__(self, path: Path, record: Record, gpu: Gpu) -> None:
        trt = import_tensorrt()
        plan = path.read_bytes()
        fix = f"Rebuild it on this machine: {record.rebuild_command}"
        built, here = record.plan, origin_of(plan, trt, gpu)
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
        # Each object keeps its maker alive, so the context alone holds all three.
        runtime = start(trt.Runtime, fresh_logger(trt))
        engine = runtime.deserialize_cuda_engine(plan)
        self._context: Any = None if engine is None else engine.create_execution_context()
        if self._context is None:
            raise ModelError(
                f"{path} could not be loaded. {logged_cause()}. Free GPU memory if short. {fix}"
            )

    def bind(self, image: int, grid: int) -> None:
        for name, address in ((INPUT_NAME, image), (OUTPUT_NAME, grid)):
            if not self._context.set_tensor_address(name, address):
                raise InferenceError(f"The engine refused its {name} buffer. {logged_cause()}")

    def enqueue(self, stream: Any) -> None:
        if not self._context.execute_async_v3(stream.handle):
            raise InferenceError(f"The engine could not be run. {logged_cause()}")
