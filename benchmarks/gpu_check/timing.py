"""Everything in a frame but the engine, at S=7, B=2, C=20 and a 448x448 input."""

from __future__ import annotations

from contextlib import ExitStack
from typing import Callable, Iterator, Mapping, NamedTuple, Sequence

import numpy as np

from benchmarks.gpu_check import cases
from benchmarks.gpu_check.correctness import Skipped, expect
from benchmarks.gpu_check.recipes import Recipe, opencv_recipe, torch_recipe
from benchmarks.gpu_check.stand_in import CopyEngine, FixedGridDetector
from yolo_edge.benchmarks.latency import measure
from yolo_edge.progress import say
from yolo_edge.runtime.cuda.backend import GpuBackend
from yolo_edge.runtime.cuda.device import open_gpu
from yolo_edge.runtime.cuda.driver import CapturedGraph
from yolo_edge.runtime.frames import Frame
from yolo_edge.spec import RESIZE_RULES

FRAME_SIZES = ((640, 480), (1920, 1080), (3840, 2160))


class Timing(NamedTuple):
    name: str
    p50_us: float
    p99_us: float | None = None
    ratio: float | None = None  # to the first in its race, which is yolo-edge
    bytes: int | None = None  # that it must at least read and write


def time_kernels(device: int, turns: int) -> Iterator[Timing]:
    spec = cases.make_spec()
    typical, crowded = cases.typical_grid(0, spec), cases.crowded_grid(0, spec)
    for grid, conf, iou in ((typical, 0.2, 0.4), (typical, 0.001, 0.5), (crowded, 0.001, 0.5)):
        options = {"conf": conf, "max_detections": None, "device": device}
        with FixedGridDetector(spec, grid, iou=1, **options) as detector:
            candidates = len(detector(cases.random_frame(0, 64, 48)))
        with FixedGridDetector(spec, grid, iou=iou, **options) as detector:
            taken = device_time(detector.backend, detector.backend.loop.enqueue_decode, turns)
        yield Timing(f"decode + NMS kernel, conf {conf}, {candidates} candidates", taken)
    for rule in RESIZE_RULES:
        with FixedGridDetector(cases.make_spec(resize=rule), typical, device=device) as detector:
            for width, height in FRAME_SIZES:
                detector(cases.random_frame(0, width, height))
                kernel = detector.backend.loop.enqueue_preprocess
                taken = device_time(detector.backend, kernel, turns)
                yield Timing(f"preprocessing kernel, {rule}, {width}x{height}", taken)


def time_frames(device: int, turns: int) -> Iterator[Timing]:
    spec, gpu = cases.make_spec(), open_gpu(device)
    grid = cases.typical_grid(0, spec)
    for width, height in FRAME_SIZES:
        frames = [cases.random_frame(seed, width, height) for seed in range(4)]
        with ExitStack() as stack:
            ours = stack.enter_context(FixedGridDetector(spec, grid, device=device))
            pinned = ours.new_frame(height, width)
            pinned[:] = frames[0]
            runners: dict[str, Recipe] = {
                "yolo-edge, numpy array": ours,
                "yolo-edge, new_frame": lambda _: ours(pinned),  # noqa: B023
            }
            stack.enter_context(gpu)
            stack.callback(runners.clear)
            runners["OpenCV and numpy"] = opencv_recipe(gpu, spec, CopyEngine(gpu, grid))
            try:
                runners["torch on the GPU"] = torch_recipe(device, spec, CopyEngine(gpu, grid))
            except Skipped as reason:
                say(f"Not racing torch: {reason}.")
            for name in list(runners)[2:]:
                scores = runners[name](frames[0])[1]
                expect(np.array_equal(scores, ours(frames[0]).scores), f"{name} finds other boxes")
            timings = race(runners, frames, turns, f"{width}x{height} ")
        yield from timings


def race(
    runners: Mapping[str, Recipe], frames: Sequence[Frame], turns: int, prefix: str
) -> list[Timing]:
    """Host to host, interleaved. Ratios are to the first runner."""
    latencies = measure(list(runners.values()), frames, turns)
    return [
        Timing(prefix + name, 1000 * taken.p50, 1000 * taken.p99, taken.p50 / latencies[0].p50)
        for name, taken in zip(runners, latencies)
    ]


def device_time(backend: GpuBackend, enqueue: Callable[[], None], launches: int) -> float:
    """Microseconds a launch, by device events around a graph of many, so the host is not in it."""
    stream = backend.loop.stream

    def enqueue_all() -> None:
        for _ in range(launches):
            enqueue()

    with backend.gpu as gpu:
        graph = CapturedGraph(stream.handle, enqueue_all)
        start, end = gpu.cuda.Event(), gpu.cuda.Event()
        times = []
        for _ in range(5):
            start.record(stream)
            graph.launch()
            end.record(stream).synchronize()
            times.append(1000 * end.time_since(start) / launches)
        graph.destroy()
        del start, end
    return float(np.median(times))
