"""What bench finds for one model, and how it differs from its reference."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from yolo_edge.benchmarks.accuracy import Evaluation
from yolo_edge.benchmarks.agreement import Agreement, compare
from yolo_edge.benchmarks.average_precision import MeanAp
from yolo_edge.benchmarks.latency import Latency


class Change(NamedTuple):
    """In points of all-point mAP, with its 95% interval from a paired bootstrap."""

    points: float
    low: float
    high: float

    @property
    def is_noise(self) -> bool:
        return self.low <= 0 <= self.high


@dataclass(eq=False)
class Result:
    path: str
    backend: str
    precision: str
    hardware: str
    weights_sha256: str
    is_export: bool
    evaluation: Evaluation | None = None
    calibration_overlap: int = 0  # the scored images that INT8 was calibrated on
    latency: Latency | None = None
    stages_ms: dict[str, float] = field(default_factory=dict)
    sensors: dict[str, Any] = field(default_factory=dict)
    reference: Result | None = None

    @property
    def accuracy(self) -> MeanAp | None:
        return self.evaluation.accuracy if self.evaluation else None

    @property
    def change(self) -> Change | None:
        ours, theirs = self.accuracy, self.reference.accuracy if self.reference else None
        if ours is None or theirs is None:
            return None
        low, high = np.percentile(np.subtract(ours.resampled, theirs.resampled), (2.5, 97.5))
        return Change(ours.all_point - theirs.all_point, float(low), float(high))

    @cached_property  # the table, the JSON and the report all ask
    def agreement(self) -> Agreement | None:
        if not (self.evaluation and self.reference and self.reference.evaluation):
            return None
        return compare(self.evaluation.detections, self.reference.evaluation.detections)


@dataclass(frozen=True)
class Bench:
    results: list[Result]
    frame_size: tuple[int, int]
    fps: float | None
    images: int
    data_sha256: str | None
    system: dict[str, Any]
    max_map_drop: float | None

    @property
    def everyone(self) -> list[Result]:
        """The models, after any reference that is not among them."""
        references = (result.reference for result in self.results)
        outside = [found for found in references if found and found not in self.results]
        return [*outside[:1], *self.results]

    @property
    def failures(self) -> list[Result]:
        limit = self.max_map_drop
        return [r for r in self.results if limit is not None and r.change and -r.change[0] > limit]

    @property
    def verdict(self) -> str | None:
        if self.max_map_drop is None:
            return None
        limit = f"more than {self.max_map_drop:g} points of mAP"
        if self.failures:
            return f"FAILED: {', '.join(result.path for result in self.failures)} lost {limit}."
        return f"PASSED: no model lost {limit}."
