"""The JSON that `bench --json` writes and `--reference` reads. docs/bench.md gives the meanings."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Sequence, TypedDict

from yolo_edge.errors import InputError
from yolo_edge.json_yaml import read_json

BENCH_VERSION = 1
MAX_RESULT_BYTES = 1 << 30


class StoredModel(TypedDict):
    path: str
    backend: str
    precision: str
    hardware: str
    weights_sha256: str
    is_export: bool
    sha256: str | None  # version 0.1.0 wrote neither this nor `spec`
    spec: dict[str, Any] | None
    map: float | None
    map_voc07: float | None
    conf: float | None  # nor did it write this, which was 0.2, or the next four
    operating_point: dict[str, float] | None
    best_conf: float | None
    class_operating_points: dict[str, dict[str, Any]] | None
    confusion: list[list[int]] | None
    reference: str | None
    map_change: dict[str, float] | None
    agreement: dict[str, float] | None
    calibration_overlap: int
    latency_ms: dict[str, float] | None
    missed_deadlines: int | None
    stages_ms: dict[str, float]
    sensors: dict[str, Any]
    names: Sequence[str] | None
    classes: dict[str, dict[str, Any]] | None
    resampled_map: list[float] | None
    detections: list[list[list[float]]] | None  # by image: rows of x1, y1, x2, y2, score, class


class StoredBench(TypedDict):
    format_version: int
    passed: bool | None
    verdict: str | None
    gates: list[dict[str, Any]]
    date: str
    dataset: str | None
    class_map: dict[str, tuple[str, ...]]
    frame_size: tuple[int, int]
    fps: float | None
    images: int
    data_sha256: str | None
    system: dict[str, Any]
    max_map_drop: float | None
    min_agreement: float | None
    frames: int | None
    models: list[StoredModel]
    reference: StoredModel | None


def read_stored_bench(path: Path) -> StoredBench:
    """Only its version is checked here, and a file that has none raises `LookupError`."""
    stored: StoredBench = read_json(path, MAX_RESULT_BYTES)
    if stored["format_version"] > BENCH_VERSION:
        raise InputError(f"{path} is from a later release. Upgrade yolo-edge.")
    return stored
