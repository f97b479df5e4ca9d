"""A bench as rows of text, for the terminal and the report alike."""

from __future__ import annotations

from typing import Any, List, NamedTuple

from yolo_edge.benchmarks.results import BenchResult, ModelResult
from yolo_edge.metrics.operating_point import Tradeoff

SENSORS = {
    "power_mode": "mode {}",
    "gpu_mhz": "GPU {:.0f} MHz",
    "cpu_mhz": "CPU {:.0f} MHz",
    "temperature_c": "{:.0f} C",
    "watts": "{:.1f} W",
    "joules_per_frame": "{:.3g} J a frame",
    "gpu_memory_mb": "{:.0f} MB of GPU memory in use",
}
GATES = {
    "max_map_drop": ("mAP drop", "at most {:g}", "{:.2f}"),
    "min_agreement": ("agreement", "at least {:.0%}", "{:.1%}"),
    "max_missed": ("deadlines missed", "at most {:.0%}", "{:.1%}"),
    "min_map": ("mAP", "at least {:g}", "{:.2f}"),
    "min_recall": ("recall", "at least {:g}", "{:.3f}"),
    "max_p99": ("p99 in ms", "at most {:g}", "{:.2f}"),
}
TRADEOFF_TITLES = ["conf", "precision", "recall", "F1", "best conf", "its F1"]

Row = List[str]


class Section(NamedTuple):
    titles: Row
    rows: list[Row]
    notes: list[str]


def latency_section(bench: BenchResult) -> Section:
    rows, notes, frames = [], [], 0
    for result in bench.models:
        assert result.latency is not None
        p50, p90, p99, first, times, missed = result.latency
        figures = [f"{ms:.2f}" for ms in (p50, p90, p99, max(times), first)]
        rows.append([result.path, _kind(result), *figures, *([str(missed)] if bench.fps else [])])
        stages = [f"{name} {ms:.2f}" for name, ms in result.stages_ms.items()]
        details = [", ".join(stages), *_sensors(result.sensors)]
        notes.append(f"{result.path}, by stage: {'; '.join(details)}.")
        frames = len(times)
    hardware = "; ".join(dict.fromkeys(result.hardware for result in bench.models))
    pace = f" at {bench.fps:g} fps" if bench.fps else ""
    size = "{}x{}".format(*bench.frame_size)
    titles = ["model", "runs as", "p50", "p90", "p99", "max", "first"]
    caption = f"Times are in milliseconds, over {frames} frames of {size}{pace}, on {hardware}."
    return Section([*titles, *(["missed"] if bench.fps else [])], rows, [caption, *notes])


def parity_section(bench: BenchResult) -> Section | None:
    rows, notes = [], []
    for result in bench.everyone:
        accuracy, change, agreement = result.accuracy, result.change, result.agreement
        if accuracy is not None:
            cells = [f"{accuracy.all_point:.2f}", f"{accuracy.eleven_point:.2f}", "", "", ""]
            if change is not None:
                reading = "noise" if change.is_noise else "loss" if change.points < 0 else "gain"
                cells[2:] = f"{change[0]:+.2f}", f"{change[1]:+.2f} to {change[2]:+.2f}", reading
            rows.append([result.path, *cells])
        if agreement is not None and result.reference is not None:
            other, conf = result.reference.path, result.agreement_conf
            notes.append(f"{result.path} against {other} at conf {conf:g}: {agreement}.")
        if result.calibration_overlap:
            count = result.calibration_overlap
            notes.append(f"{result.path} was calibrated on {count} of these images.")
    if rows:
        caption = f"mAP is all-point and VOC07 is 11-point, at IoU 0.5 on {bench.images} images."
        notes.insert(0, caption)
    titles = ["model", "mAP", "VOC07", "change", "95% interval", "likely"]
    return Section(titles, rows, notes) if notes else None


def operating_section(bench: BenchResult) -> Section | None:
    rows, notes = (
        [],
        ["A detection is right if it has an object's class, and an IoU of 0.5 with it."],
    )
    for result in bench.everyone:
        if result.tradeoffs:
            point, best, _ = result.tradeoffs.overall
            rows.append([result.path, *_tradeoff_cells(result.tradeoffs.overall)])
            if best and point.f1 < best.f1 / 2:
                notes.append(f"{result.path} works far better with --conf {best.conf:g}.")
    return Section(["model", *TRADEOFF_TITLES], rows, notes) if rows else None


def class_section(result: ModelResult) -> Section | None:
    if not (result.evaluation and result.tradeoffs):
        return None
    names, classes = result.evaluation.names, result.tradeoffs.classes
    rows = [[names[index], *_tradeoff_cells(found)] for index, found in classes.items()]
    return Section([result.path, *TRADEOFF_TITLES], rows, [])


def gate_section(bench: BenchResult) -> Section | None:
    rows = []
    for model, gate, limit, value, passed in bench.verdict.gates if bench.verdict else ():
        title, limit_form, value_form = GATES[gate]
        figures = limit_form.format(limit), value_form.format(value)
        rows.append([model, title, *figures, "met" if passed else "NOT MET"])
    return Section(["model", "gate", "limit", "value", ""], rows, []) if rows else None


def _tradeoff_cells(tradeoff: Tradeoff) -> Row:
    (conf, *figures), best, _ = tradeoff
    best_cells = [f"{best.conf:g}", f"{best.f1:.3f}"] if best else ["none", ""]
    return [f"{conf:g}", *(f"{figure:.3f}" for figure in figures), *best_cells]


def _kind(result: ModelResult) -> str:
    return f"{result.backend} {result.precision}"


def _sensors(sensors: dict[str, Any]) -> list[str]:
    parts = [form.format(sensors[k]) for k, form in SENSORS.items() if sensors.get(k) is not None]
    parts += ["THROTTLED"] if sensors.get("throttled") else []
    return [", ".join(parts)] if parts else []
