"""Run every check, then every timing, and report them as Markdown and JSON."""

from __future__ import annotations

import argparse
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any, Callable, Iterable

from benchmarks.gpu_check import correctness
from benchmarks.gpu_check.cases import DEMO_EXPORT
from benchmarks.gpu_check.correctness import CheckError, Skipped
from benchmarks.gpu_check.timing import Timing, time_frames, time_kernels
from benchmarks.gpu_check.with_tensorrt import check_engine, time_engine
from yolo_edge import YoloEdgeError
from yolo_edge.artifact.record import PRECISIONS
from yolo_edge.device.system import describe_system
from yolo_edge.progress import reporting, say
from yolo_edge.runtime.cuda.device import Gpu, open_gpu
from yolo_edge.staging import write_json

TURNS = 50
SIMULATED = "Simulated"  # how the tests' driver names its devices

Race = Callable[[int, int], Iterable[Timing]]  # takes the device, and the number of turns


def run(export: Path, device: int, folder: Path) -> dict[str, Any]:
    gpu = open_gpu(device)
    checks: dict[str, Callable[[int], str]] = {
        "preprocessing": correctness.check_preprocessing,
        "decode + NMS": correctness.check_decoding,
        "overflow": correctness.check_non_finite,
        "threads": correctness.check_threads,
        "beside torch": correctness.check_beside_torch,
        "frames on the GPU": correctness.check_frames_on_the_gpu,
    }
    outcomes = {name: _outcome(name, check, device) for name, check in checks.items()}
    kernels_passed = _none_failed(outcomes)
    for precision in PRECISIONS:
        name, check = f"TensorRT {precision}", partial(check_engine, export, folder, precision)
        outcomes[name] = _outcome(name, check, device)

    races: dict[str, Race] = {"kernel timings": time_kernels, "frame timings": time_frames}
    for precision in ("fp16", "int8"):
        if outcomes[f"TensorRT {precision}"]["status"] == "passed":
            races[f"{precision} timings"] = partial(time_engine, export, folder, precision)
    simulated = gpu.name.startswith(SIMULATED)
    timings: list[Timing] = []

    def measure(race: Race, device: int) -> str:
        timings.extend(race(device, 1 if simulated else TURNS))
        return "ran to the end"

    for name, race in races.items() if kernels_passed else ():
        outcomes[name] = _outcome(name, partial(measure, race), device)
    return {
        "system": _system(gpu),
        "passed": _none_failed(outcomes),
        "checks": outcomes,
        "timings": [] if simulated else [timing._asdict() for timing in timings],
    }


def _outcome(name: str, check: Callable[[int], str], device: int) -> dict[str, str]:
    say(f"Checking {name}")
    try:
        return {"status": "passed", "detail": check(device)}
    except Skipped as reason:
        return {"status": "skipped", "detail": str(reason)}
    except (CheckError, YoloEdgeError, RuntimeWarning) as problem:
        return {"status": "FAILED", "detail": str(problem)}
    except Exception as problem:  # whatever a driver or TensorRT raises belongs in the report
        return {"status": "FAILED", "detail": repr(problem)}


def _none_failed(outcomes: dict[str, dict[str, str]]) -> bool:
    return all(outcome["status"] != "FAILED" for outcome in outcomes.values())


def _system(gpu: Gpu) -> dict[str, object]:
    return {
        "gpu": gpu.name,
        "memory": "shared with the CPU" if gpu.integrated else "discrete",
        "driver's CUDA": gpu.cuda.get_driver_version(),
        **{name: value for name, value in describe_system().items() if value is not None},
    }


def _print(report: dict[str, Any]) -> None:
    print("; ".join(f"{key}: {value}" for key, value in report["system"].items()))
    print("\n| Check | Result | |\n|---|---|---|")
    for name, outcome in report["checks"].items():
        detail = " ".join(outcome["detail"].split()).replace("|", "\\|")  # to stay in its cell
        print(f"| {name} | {outcome['status']} | {detail} |")
    print("\nA device-to-device copy stands in for the engine, except where a row names one.")
    if not report["timings"]:
        print("No timings: they come only from a real GPU whose kernels pass their checks.")
        return
    print("\n| Timing | p50 (us) | p99 (us) | times yolo-edge's |\n|---|--:|--:|--:|")
    for name, *figures in map(dict.values, report["timings"]):
        print(f"| {name} | {' | '.join('' if x is None else f'{x:.1f}' for x in figures)} |")


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.gpu_check", description=__doc__)
    parser.add_argument(
        "--model", type=Path, default=DEMO_EXPORT, help="an export made with --calib"
    )
    parser.add_argument("--device", type=int, default=0)
    parser.add_argument("--json", type=Path, default=Path("gpu-check.json"))
    options = parser.parse_args()
    correctness.fail_when_capture_fails()
    try:
        with tempfile.TemporaryDirectory(prefix="yolo-edge-") as folder:
            report = run(options.model, options.device, Path(folder))
    except YoloEdgeError as error:
        say(f"Error: {error}")
        return 2
    write_json(options.json, report)
    _print(report)
    return 0 if report["passed"] else 1


with reporting(verbose=True):
    sys.exit(main())
