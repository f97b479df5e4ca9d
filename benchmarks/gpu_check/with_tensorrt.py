"""Where TensorRT is installed: real engines, built, checked and raced."""

from __future__ import annotations

import re
import shutil
import subprocess
from functools import partial
from pathlib import Path
from typing import Any, Iterator

from benchmarks.gpu_check.apart import run_apart
from benchmarks.gpu_check.correctness import Skipped, expect
from benchmarks.gpu_check.recipes import Recipe, opencv_recipe
from benchmarks.gpu_check.timing import Timing, race
from yolo_edge import Detector, SetupError, build
from yolo_edge.artifact.record import Record
from yolo_edge.engines.pipeline import SPLIT_FAILED
from yolo_edge.media.scenes import make_scene
from yolo_edge.progress import say
from yolo_edge.runtime.cuda.device import open_gpu
from yolo_edge.runtime.tensorrt.library import import_tensorrt
from yolo_edge.runtime.tensorrt.plan import open_engine

JETPACK_TOOLS = "/usr/src/tensorrt/bin"


def require_tensorrt() -> None:
    try:
        import_tensorrt()
    except SetupError:
        raise Skipped("TensorRT is not installed") from None


def engine_path(folder: Path, precision: str, form: str) -> Path:
    return folder / f"{precision}.{form}.engine"


def check_engine(
    export: Path,
    folder: Path,
    precision: str,
    device: int,
    form: str = "split",
    multiprocessors: int = 0,
) -> str:
    require_tensorrt()
    options: dict[str, Any] = {precision: True, "backend": "tensorrt", "whole": form == "whole"}
    options.update(output=engine_path(folder, precision, form), device=device, verbose=True)
    built = run_apart(partial(build, export, **options), device, multiprocessors)
    for note in built.notes:
        expect(not note.startswith(SPLIT_FAILED), note)
    ends = " and ".join(built.ends) or "nothing"
    return f"its error on the probe frames is {built.probe_error:.1%}; {ends} outside TensorRT"


def time_engine(
    export: Path, folder: Path, precision: str, device: int, turns: int
) -> Iterator[Timing]:
    """Frame to boxes: our split engine, and the usual recipe around our whole one."""
    gpu, frames = open_gpu(device), [make_scene(seed, 640, 480).frame for seed in range(4)]
    split, whole = (engine_path(folder, precision, form) for form in ("split", "whole"))
    with Detector(split, device=device) as ours, gpu:
        runners: dict[str, Recipe] = {
            "yolo-edge": ours,
            "OpenCV and numpy": opencv_recipe(
                gpu, ours.record.spec, open_engine(whole, Record.of(whole), gpu)[0]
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
