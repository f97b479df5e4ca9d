"""What bench finds for one model, and how it differs from its reference."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from yolo_edge.benchmarks.latency import Latency
from yolo_edge.metrics.agreement import Agreement, compare
from yolo_edge.metrics.average_precision import MeanAp
from yolo_edge.runtime.detections import Detections
from yolo_edge.spec import ModelSpec


@dataclass(frozen=True)
class Evaluation:
    """Classes are numbered as in `names`, which is sorted, so that any two models agree."""

    names: tuple[str, ...]
    detections: list[Detections]  # for each image, at the working threshold
    accuracy: MeanAp | None


class Change(NamedTuple):
    """In points of all-point mAP, with its 95% interval from a paired bootstrap."""

    points: float
    low: float
    high: float

    @property
    def is_noise(self) -> bool:
        return self.low <= 0 <= self.high


@dataclass(eq=False, repr=False)
class ModelResult:
    """What was measured of one model. What needs data or a reference is None without it."""

    path: str
    backend: str
    precision: str
    hardware: str
    weights_sha256: str
    is_export: bool
    sha256: str | None = None  # of the file; results saved by version 0.1.0 lack it and `spec`
    spec: ModelSpec | None = None
    evaluation: Evaluation | None = None
    calibration_overlap: int = 0  # the scored images that INT8 was calibrated on
    latency: Latency | None = None
    stages_ms: dict[str, float] = field(default_factory=dict)
    sensors: dict[str, Any] = field(default_factory=dict)
    reference: ModelResult | None = None

    def is_same_model_as(self, other: ModelResult) -> bool:
        """A copy of its file, or another export of the same network."""
        same_spec = None in (self.spec, other.spec) or self.spec == other.spec
        same_network = self.weights_sha256 == other.weights_sha256 and same_spec
        is_copy = self.sha256 == other.sha256 and same_network
        return is_copy or (self.is_export and other.is_export and same_network)

    @property
    def accuracy(self) -> MeanAp | None:
        return self.evaluation.accuracy if self.evaluation else None

    @property
    def map(self) -> float | None:
        """All-point mAP, in points."""
        return self.accuracy.all_point if self.accuracy else None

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

    def __repr__(self) -> str:
        parts = [repr(self.path), f"{self.backend} {self.precision}"]
        parts += [f"p50 {self.latency.p50:.2f} ms"] if self.latency else []
        parts += [] if self.map is None else [f"mAP {self.map:.2f}"]
        parts += [f"change {change.points:+.2f}"] if (change := self.change) else []
        return f"ModelResult({', '.join(parts)})"


class Gate(NamedTuple):
    max_map_drop: float  # in points
    min_agreement: float  # as a fraction; 0 leaves agreement unjudged


class Verdict(NamedTuple):
    passed: bool
    text: str
    refusal: str | None = None  # why the gate could not judge


@dataclass(frozen=True, repr=False)
class BenchResult:
    """A whole run: each model's figures, and the gate's verdict."""

    models: list[ModelResult]
    frame_size: tuple[int, int]
    fps: float | None
    images: int
    data_sha256: str | None
    system: dict[str, Any]
    gate: Gate | None
    verdict: Verdict | None
    notes: tuple[str, ...] = ()  # the remarks that the command would have printed

    @property
    def passed(self) -> bool | None:
        """None if there was no gate."""
        return None if self.verdict is None else self.verdict.passed

    def __repr__(self) -> str:
        return f"BenchResult(passed={self.passed}, images={self.images}, models={self.models})"

    @property
    def everyone(self) -> list[ModelResult]:
        """The models, after any reference that is not among them."""
        references = (result.reference for result in self.models)
        outside = [found for found in references if found and found not in self.models]
        return [*outside[:1], *self.models]
