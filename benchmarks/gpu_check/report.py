"""The GPU check's results, as they are gathered and as Markdown."""

from __future__ import annotations

from typing import Any, Callable, Iterable

from benchmarks.gpu_check.correctness import CheckError, Skipped
from benchmarks.gpu_check.timing import Timing
from yolo_edge import YoloEdgeError
from yolo_edge.device.system import describe_system
from yolo_edge.progress import say
from yolo_edge.runtime.cuda.device import Gpu, open_gpu

TURNS = 50
SIMULATED = "Simulated"  # how the tests' driver names its devices

Race = Callable[[int, int], Iterable[Timing]]  # takes the device, and the number of turns


class Report:
    def __init__(self, device: int) -> None:
        self.device, self.gpu = device, open_gpu(device)
        self.simulated = self.gpu.name.startswith(SIMULATED)
        self.outcomes: dict[str, dict[str, str]] = {}
        self.timings: list[Timing] = []

    def check(self, name: str, check: Callable[[int], str]) -> bool:
        """Whether it passed."""
        self.outcomes[name] = _outcome(name, check, self.device)
        return self.outcomes[name]["status"] == "passed"

    def time(self, name: str, race: Race) -> None:
        def measure(device: int) -> str:
            self.timings.extend(race(device, 1 if self.simulated else TURNS))
            return "ran to the end"

        self.check(name, measure)

    def none_failed(self) -> bool:
        return all(outcome["status"] != "FAILED" for outcome in self.outcomes.values())

    def to_dict(self) -> dict[str, Any]:
        return {
            "system": _system(self.gpu),
            "passed": self.none_failed(),
            "checks": self.outcomes,
            "timings": [] if self.simulated else [timing._asdict() for timing in self.timings],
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


def _system(gpu: Gpu) -> dict[str, object]:
    return {
        "gpu": gpu.name,
        "memory": "shared with the CPU" if gpu.integrated else "discrete",
        "driver's CUDA": gpu.cuda.get_driver_version(),
        **{name: value for name, value in describe_system().items() if value is not None},
    }


def print_report(report: dict[str, Any]) -> None:
    print("; ".join(f"{key}: {value}" for key, value in report["system"].items()))
    print("\n| Check | Result | |\n|---|---|---|")
    for name, outcome in report["checks"].items():
        detail = " ".join(outcome["detail"].split()).replace("|", "\\|")  # to stay in its cell
        print(f"| {name} | {outcome['status']} | {detail} |")
    print("\nA device-to-device copy stands in for the engine, except where a row names one.")
    if not report["timings"]:
        print("No timings: they come only from a real GPU whose kernels pass their checks.")
        return
    print("\n| Timing | p50 (us) | p99 (us) | times yolo-edge's | MB | GB/s |\n|---|" + "--:|" * 5)
    for name, p50, p99, ratio, size in map(dict.values, report["timings"]):
        figures = p50, p99, ratio, size and size / 1e6, size and size / p50 / 1e3
        print(f"| {name} | {' | '.join('' if x is None else f'{x:.2f}' for x in figures)} |")
