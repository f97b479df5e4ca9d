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
from yolo_edge.spec import ModelSpec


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
    sha256: str | None = None  # of the file; results saved by version 0.1.0 lack it and `spec`
    spec: ModelSpec | None = None
    evaluation: Evaluation | None = None
    calibration_overlap: int = 0  # the scored images that INT8 was calibrated on
    latency: Latency | None = None
    stages_ms: dict[str, float] = field(default_factory=dict)
    sensors: dict[str, Any] = field(default_factory=dict)
    reference: Result | None = None

    def is_same_model_as(self, other: Result) -> bool:
        """A copy of its file, or another export of the same network."""
        same_spec = None in (self.spec, other.spec) or self.spec == other.spec
        same_network = self.weights_sha256 == other.weights_sha256 and same_spec
        is_copy = self.sha256 == other.sha256 and same_network
        return is_copy or (self.is_export and other.is_export and same_network)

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


class Gate(NamedTuple):
    max_map_drop: float  # in points
    min_agreement: float  # as a fraction; 0 leaves agreement unjudged


class Verdict(NamedTuple):
    passed: bool
    text: str
    refusal: str | None = None  # why the gate could not judge


@dataclass(frozen=True)
class Bench:
    results: list[Result]
    frame_size: tuple[int, int]
    fps: float | None
    images: int
    data_sha256: str | None
    system: dict[str, Any]
    gate: Gate | None
    verdict: Verdict | None

    @property
    def everyone(self) -> list[Result]:
        """The models, after any reference that is not among them."""
        references = (result.reference for result in self.results)
        outside = [found for found in references if found and found not in self.results]
        return [*outside[:1], *self.results]
