"""A bench as rows of text, for the terminal and the report alike."""

from __future__ import annotations

from typing import Any, List, NamedTuple

from yolo_edge.benchmarks.results import Bench, Result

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


def latency_section(bench: Bench) -> Section:
    rows, notes, frames = [], [], 0
    for result in bench.results:
        assert result.latency is not None
        p50, p90, p99, first, times, missed = result.latency
        figures = [f"{ms:.2f}" for ms in (p50, p90, p99, max(times), first)]
        rows.append([result.path, _kind(result), *figures, *([str(missed)] if bench.fps else [])])
        stages = [f"{name} {ms:.2f}" for name, ms in result.stages_ms.items()]
        notes.append(f"{result.path}: {'; '.join([', '.join(stages), *_sensors(result.sensors)])}.")
        frames = len(times)
    hardware = "; ".join(dict.fromkeys(result.hardware for result in bench.results))
    pace = f" at {bench.fps:g} fps" if bench.fps else ""
    size = "{}x{}".format(*bench.frame_size)
    titles = ["model", "runs as", "p50", "p90", "p99", "max", "first"]
    caption = f"Milliseconds over {frames} frames of {size}{pace} on {hardware}."
    return Section([*titles, *(["missed"] if bench.fps else [])], rows, [caption, *notes])


def parity_section(bench: Bench) -> Section | None:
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
        notes.insert(0, f"All-point and 11-point mAP at IoU 0.5 on {bench.images} images.")
    titles = ["model", "mAP", "VOC07", "change", "95% interval", "likely"]
    return Section(titles, rows, notes) if notes else None


def _kind(result: Result) -> str:
    return f"{result.backend} {result.precision}"


def _sensors(sensors: dict[str, Any]) -> list[str]:
    parts = [form.format(sensors[k]) for k, form in SENSORS.items() if sensors.get(k) is not None]
    parts += ["THROTTLED"] if sensors.get("throttled") else []
    return [", ".join(parts)] if parts else []
