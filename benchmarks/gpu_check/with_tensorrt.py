"""Where TensorRT is installed: real engines, built, checked and raced."""

from __future__ import annotations

import multiprocessing
import re
import shutil
import subprocess
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from pathlib import Path
from typing import Any, Iterator

from benchmarks.gpu_check.correctness import CheckError, Skipped, fail_when_capture_fails
from benchmarks.gpu_check.recipes import Recipe, opencv_recipe
from benchmarks.gpu_check.timing import Timing, race
from yolo_edge import Detector, SetupError, build
from yolo_edge.media.scenes import make_scene
from yolo_edge.progress import say
from yolo_edge.runtime.cuda.device import open_gpu
from yolo_edge.runtime.tensorrt.library import import_tensorrt
from yolo_edge.runtime.tensorrt.plan import PlanEngine

JETPACK_TOOLS = "/usr/src/tensorrt/bin"


def tensorrt_version() -> str | None:
    try:
        return str(import_tensorrt().__version__)
    except SetupError:
        return None


def check_engine(export: Path, folder: Path, precision: str, device: int) -> str:
    """Build in a process of its own, so that even a crash of TensorRT costs only this row."""
    if tensorrt_version() is None:
        raise Skipped("TensorRT is not installed")
    options: dict[str, Any] = {precision: True, "backend": "tensorrt", "device": device}
    options.update(output=folder / f"{precision}.engine", verbose=True)
    with ProcessPoolExecutor(
        1, multiprocessing.get_context("spawn"), fail_when_capture_fails
    ) as pool:
        try:
            built = pool.submit(build, export, **options).result()
        except BrokenProcessPool:
            raise CheckError("the build crashed, or was killed for lack of memory") from None
    return f"its error on the probe frames is {built.probe_error:.1%}"


def time_engine(
    export: Path, folder: Path, precision: str, device: int, turns: int
) -> Iterator[Timing]:
    """Race the engine that `check_engine` left in `folder`."""
    gpu, frames = open_gpu(device), [make_scene(seed, 640, 480).frame for seed in range(4)]
    path = folder / f"{precision}.engine"
    with Detector(path, device=device) as ours, gpu:
        runners: dict[str, Recipe] = {
            "yolo-edge": ours,
            "OpenCV and numpy": opencv_recipe(
                gpu, ours.record.spec, PlanEngine(path, ours.record, gpu)
            ),
        }
        timings = race(runners, frames, turns, f"{precision} engine, ")
        runners.clear()
    yield from timings
    yield from time_trtexec(export, precision, device, timings[0].p50_us)


def time_trtexec(export: Path, precision: str, device: int, ours_us: float) -> Iterator[Timing]:
    """The plain export under trtexec's own flag: copies and the engine, with no pre or post."""
    tool = shutil.which("trtexec") or shutil.which("trtexec", path=JETPACK_TOOLS)
    if tool is None:
        say("Not racing trtexec: it is not on PATH.")
        return
    command = [tool, f"--onnx={export}", f"--{precision}", f"--device={device}"]
    log = subprocess.run(command, capture_output=True, text=True, check=False)
    median = re.search(r"\] Latency: .*?median = ([\d.]+) ms", log.stdout)
    if median is None:
        say(f"trtexec --{precision} gave no latency (version 11 has no such flag).")
        return
    taken = 1000 * float(median[1])
    yield Timing(f"trtexec --{precision}, no pre- or post-processing", taken, None, taken / ours_us)
