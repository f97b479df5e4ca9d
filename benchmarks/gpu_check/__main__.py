"""Run every check, then every timing, and report them as Markdown and JSON."""

from __future__ import annotations

import argparse
import importlib.util
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Callable, Iterable

from benchmarks.gpu_check import correctness
from benchmarks.gpu_check.apart import run_apart
from benchmarks.gpu_check.cases import DEMO_EXPORT
from benchmarks.gpu_check.correctness import Skipped
from benchmarks.gpu_check.ends import check_heads, check_stems
from benchmarks.gpu_check.engine_race import FORMS, build_form, race_forms
from benchmarks.gpu_check.few_sms import require_green_contexts
from benchmarks.gpu_check.report import Race, Report, print_report
from benchmarks.gpu_check.seeded_networks import NETWORKS, export_seeded
from benchmarks.gpu_check.timing import time_frames, time_kernels
from benchmarks.gpu_check.with_tensorrt import (
    check_engine,
    engine_path,
    require_tensorrt,
    time_engine,
)
from yolo_edge import YoloEdgeError
from yolo_edge.progress import reporting, say
from yolo_edge.staging import write_json

SPLIT_PRECISIONS = ("fp16", "int8")
KERNEL_CHECKS: dict[str, Callable[[int], str]] = {
    "preprocessing": correctness.check_preprocessing,
    "stem": check_stems,
    "head": check_heads,
    "decode + NMS": correctness.check_decoding,
    "overflow": correctness.check_non_finite,
    "threads": correctness.check_threads,
    "beside torch": correctness.check_beside_torch,
    "frames on the GPU": correctness.check_frames_on_the_gpu,
}


def check_everything(report: Report, export: Path, folder: Path) -> None:
    for name, check in KERNEL_CHECKS.items():
        report.check(name, check)
    races: dict[str, Race] = {"kernel timings": time_kernels, "frame timings": time_frames}
    kernels_passed = report.none_failed()
    report.check("TensorRT fp32", partial(check_engine, export, folder, "fp32"))
    for precision in SPLIT_PRECISIONS:
        build = partial(check_engine, export, folder, precision)
        split = report.check(f"TensorRT {precision}", build)
        if report.check(f"TensorRT {precision}, whole", partial(build, form="whole")) and split:
            races[f"{precision} timings"] = partial(time_engine, export, folder, precision)
    for name, race in races.items() if kernels_passed else ():
        report.time(name, race)


def race_network(report: Report, name: str, folder: Path, sm_counts: Iterable[int]) -> None:
    """`name` is one of NETWORKS, or an export's path."""
    export = folder / f"{name}.onnx" if name in NETWORKS else Path(name)
    if name in NETWORKS and not report.check(f"{name}: export", partial(_export, name, folder)):
        return
    for count in sm_counts:
        where = f"{export.stem}, {f'{count} SMs' if count else 'whole GPU'}"
        if count and not report.check(where, partial(_can_confine, count)):
            continue
        for precision in SPLIT_PRECISIONS:
            title, engines = f"{where}, {precision}", {}
            for form in FORMS:
                build = partial(build_form, export, folder, precision, form, count)
                if report.check(f"{title}: {form}", build):
                    engines[form] = engine_path(folder, precision, form)
            if "split" in engines:
                report.time(f"{title}: timings", partial(race_forms, title, engines, count))


def _export(name: str, folder: Path, device: int) -> str:
    require_tensorrt()
    if importlib.util.find_spec("torch") is None:
        raise Skipped("torch is not installed; give --race an export made with --calib instead")
    run_apart(partial(export_seeded, name, folder))
    return "seeded and calibrated"


def _can_confine(multiprocessors: int, device: int) -> str:
    require_green_contexts(device, multiprocessors)
    return "the driver has green contexts"


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.gpu_check", description=__doc__)
    parser.add_argument(
        "--model", type=Path, default=DEMO_EXPORT, help="an export made with --calib"
    )
    parser.add_argument(
        "--race",
        nargs="*",
        metavar="NETWORK",
        help=f"also race split, whole and plain engines of these: {', '.join(NETWORKS)} (all, if "
        "none is named), or exports made with --calib. Each takes up to twelve builds.",
    )
    parser.add_argument(
        "--sms", nargs="+", type=int, default=[0, 8], help="SMs to race on; 0 is the whole GPU"
    )
    parser.add_argument("--device", type=int, default=0)
    parser.add_argument("--json", type=Path, default=Path("gpu-check.json"))
    options = parser.parse_args()
    correctness.fail_when_capture_fails()
    try:
        with tempfile.TemporaryDirectory(prefix="yolo-edge-") as folder:
            results = Report(options.device)
            check_everything(results, options.model, Path(folder))
            for name in () if options.race is None else options.race or NETWORKS:
                race_network(results, name, Path(folder), options.sms)
    except YoloEdgeError as error:
        say(f"Error: {error}")
        return 2
    report = results.to_dict()
    write_json(options.json, report)
    print_report(report)
    return 0 if report["passed"] else 1


with reporting(verbose=True):
    sys.exit(main())
