"""A bench as rows of text, for the terminal and the report alike."""

from __future__ import annotations

from typing import Any, List, NamedTuple

from yolo_edge.benchmarks.results import BenchResult, ModelResult

SENSORS = {
    "power_mode": "mode {}",
    "gpu_mhz": "GPU {:.0f} MHz",
    "cpu_mhz": "CPU {:.0f} MHz",
    "temperature_c": "{:.0f} C",
    "watts": "{:.1f} W",
    "joules_per_frame": "{:.3g} J a frame",
    "gpu_memory_mb": "{:.0f} MB of GPU memory in use",
}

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
            notes.append(f"{result.path} against {result.reference.path}: {agreement}.")
        if result.calibration_overlap:
            count = result.calibration_overlap
            notes.append(f"{result.path} was calibrated on {count} of these images.")
    if rows:
        caption = f"mAP is all-point and VOC07 is 11-point, at IoU 0.5 on {bench.images} images."
        notes.insert(0, caption)
    titles = ["model", "mAP", "VOC07", "change", "95% interval", "likely"]
    return Section(titles, rows, notes) if notes else None


def _kind(result: ModelResult) -> str:
    return f"{result.backend} {result.precision}"


def _sensors(sensors: dict[str, Any]) -> list[str]:
    parts = [form.format(sensors[k]) for k, form in SENSORS.items() if sensors.get(k) is not None]
    parts += ["THROTTLED"] if sensors.get("throttled") else []
    return [", ".join(parts)] if parts else []
