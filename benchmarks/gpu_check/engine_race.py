"""The network alone: split, whole and plain engines side by side, and each stage of ours."""

from __future__ import annotations

from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Iterator, Mapping

from benchmarks.gpu_check.apart import run_apart
from benchmarks.gpu_check.plain_engine import build_plain
from benchmarks.gpu_check.timing import Timing, device_time
from benchmarks.gpu_check.with_tensorrt import check_engine, engine_path, require_tensorrt
from yolo_edge.media.scenes import make_scene
from yolo_edge.runtime.backend import Resources, Task
from yolo_edge.runtime.cuda.backend import GpuBackend
from yolo_edge.runtime.cuda.kernels.loaded import LoadedProgram
from yolo_edge.runtime.detector import DEFAULT_THRESHOLDS
from yolo_edge.runtime.frames import COLOR_ORDERS
from yolo_edge.runtime.loading import open_backend

FORMS = ("split", "whole", "plain")
COPIED_BYTES = 128 << 20  # far more than any GPU's cache


def build_form(
    export: Path, folder: Path, precision: str, form: str, multiprocessors: int, device: int
) -> str:
    if form != "plain":
        return check_engine(export, folder, precision, device, form, multiprocessors)
    require_tensorrt()
    path = engine_path(folder, precision, form)
    run_apart(partial(build_plain, export, path, precision, device), device, multiprocessors)
    return "built, for timing only"


def race_forms(
    title: str, engines: Mapping[str, Path], multiprocessors: int, device: int, turns: int
) -> list[Timing]:
    """`engines` are by form, and the split one is first."""
    return run_apart(partial(_race, title, engines, device, turns), device, multiprocessors)


def _race(title: str, engines: Mapping[str, Path], device: int, turns: int) -> list[Timing]:
    frame, backends = make_scene(0, 640, 480).frame, {}
    with ExitStack() as stack:
        for form, path in engines.items():
            backend = stack.enter_context(closing(open_backend(path, Resources(device))))
            assert isinstance(backend, GpuBackend)
            backend.detect(Task(frame, COLOR_ORDERS["bgr"], DEFAULT_THRESHOLDS))
            backends[form] = backend
        taken = {
            form: device_time(one, partial(one.loop.network.enqueue, one.loop.stream), turns)
            for form, one in backends.items()
        }
        timings = [Timing(form, us, ratio=us / taken["split"]) for form, us in taken.items()]
        timings += _stages(backends["split"], engines["split"], frame.size, turns)
        timings.append(_memory_rate(backends["split"], turns))
    return [timing._replace(name=f"{title}: {timing.name}") for timing in timings]


def _stages(backend: GpuBackend, engine: Path, frame_bytes: int, turns: int) -> Iterator[Timing]:
    loop, spec = backend.loop, backend.record.spec
    pixel_bytes = 8 if "stem" in loop.network.stages else 12
    resized = frame_bytes + pixel_bytes * spec.width * spec.height
    yield Timing("resize", device_time(backend, loop.enqueue_preprocess, turns), bytes=resized)
    ends = [stage for stage in loop.network.stages.values() if isinstance(stage, LoadedProgram)]
    plan_bytes = engine.stat().st_size - sum(end.constant_bytes for end in ends)
    for name, stage in loop.network.stages.items():
        size = stage.bytes if isinstance(stage, LoadedProgram) else plan_bytes
        taken = device_time(backend, partial(stage.enqueue, loop.stream), turns)
        yield Timing(name, taken, bytes=size)
    yield Timing("decode + NMS", device_time(backend, loop.enqueue_decode, turns))


def _memory_rate(backend: GpuBackend, turns: int) -> Timing:
    with backend.gpu as gpu:
        source, target = gpu.cuda.mem_alloc(COPIED_BYTES), gpu.cuda.mem_alloc(COPIED_BYTES)
    copy = partial(gpu.cuda.memcpy_dtod_async, target, source, COPIED_BYTES, backend.loop.stream)
    taken = device_time(backend, copy, turns)
    with gpu:
        source.free(), target.free()
    return Timing("the memory's own rate, by a copy", taken, bytes=2 * COPIED_BYTES)
