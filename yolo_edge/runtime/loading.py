"""Choosing the backend for a model file, and importing only that one."""

from __future__ import annotations

from pathlib import Path

from yolo_edge.artifact.record import Record, is_onnx
from yolo_edge.runtime.backend import Backend, Resources


def open_backend(model: Path, resources: Resources) -> Backend:
    record = Record.of(model)
    if is_onnx(model):
        from yolo_edge.runtime.cpu.backend import CpuBackend

        return CpuBackend(model, record, resources)

    from yolo_edge.runtime.cuda.backend import GpuBackend
    from yolo_edge.runtime.tensorrt.plan import open_engine

    return GpuBackend(record, resources, lambda gpu: open_engine(model, record, gpu))
