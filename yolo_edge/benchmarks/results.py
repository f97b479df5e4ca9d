"""What bench finds for one model, and how it differs from its reference."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Sequence

import numpy as np
from numpy.typing import NDArray

from yolo_edge.benchmarks.latency import Latency
from yolo_edge.datasets.class_map import ClassMap
from yolo_edge.metrics.agreement import Agreement, compare
from yolo_edge.metrics.average_precision import Change, MeanAp, change_between
from yolo_edge.metrics.operating_point import OperatingPoint, Tradeoffs
from yolo_edge.runtime.detections import Detections
from yolo_edge.spec import ModelSpec


@dataclass(frozen=True)
class Evaluation:
    """Classes are numbered as in `names`, which is sorted, so that any two models agree."""

    names: tuple[str, ...]
    detections: list[Detections]  # for each image, above `conf`
    conf: float
    accuracy: MeanAp | None = None
    tradeoffs: Tradeoffs | None = None  # a saved reference has neither this nor `confusion`
    confusion: NDArray[np.int64] | None = None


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
        return change_between(ours, theirs)

    @property
    def tradeoffs(self) -> Tradeoffs | None:
        return self.evaluation.tradeoffs if self.evaluation else None

    @property
    def operating_point(self) -> OperatingPoint | None:
        return self.tradeoffs.overall.point if self.tradeoffs else None

    @property
    def best_conf(self) -> float | None:
        """The threshold with the highest F1."""
        best = self.tradeoffs.overall.best if self.tradeoffs else None
        return best.conf if best else None

    @property
    def agreement_conf(self) -> float:
        """The higher of the two thresholds, since neither side has kept anything below its own."""
        sides = self.evaluation, self.reference.evaluation if self.reference else None
        return max(side.conf for side in sides if side)

    @cached_property  # the table, the JSON and the report all ask
    def compared(self) -> tuple[list[Detections], list[Detections]] | None:
        """Its detections and its reference's, above `agreement_conf`."""
        if not (self.evaluation and self.reference and self.reference.evaluation):
            return None
        conf = np.float32(self.agreement_conf)
        ours, theirs = (
            [
                found[found.scores > conf] if side.conf < self.agreement_conf else found
                for found in side.detections
            ]
            for side in (self.evaluation, self.reference.evaluation)
        )
        return ours, theirs

    @cached_property
    def agreement(self) -> Agreement | None:
        return None if self.compared is None else compare(*self.compared)

    def __repr__(self) -> str:
        parts = [repr(self.path), f"{self.backend} {self.precision}"]
        parts += [f"p50 {self.latency.p50:.2f} ms"] if self.latency else []
        parts += [] if self.map is None else [f"mAP {self.map:.2f}"]
        parts += [f"change {change.points:+.2f}"] if (change := self.change) else []
        return f"ModelResult({', '.join(parts)})"


def all_but_references(results: Sequence[ModelResult]) -> list[ModelResult]:
    return [result for result in results if not any(x.reference is result for x in results)]


class Gate(NamedTuple):
    """The limits. One that is None is not judged."""

    max_map_drop: float | None  # in points
    min_agreement: float | None  # as a fraction; 0 also leaves agreement unjudged
    min_map: float | None = None
    min_recall: float | None = None
    max_p99: float | None = None  # in milliseconds

    @property
    def option(self) -> str:
        """The first that was given, for messages."""
        given = next(name for name, limit in self._asdict().items() if limit is not None)
        return f"--{given.replace('_', '-')}"


class GateResult(NamedTuple):
    model: str
    gate: str  # a field of `Gate`, or "max_missed"
    limit: float
    value: float
    passed: bool


class Verdict(NamedTuple):
    passed: bool
    text: str
    refusal: str | None = None  # why the gate could not judge
    gates: tuple[GateResult, ...] = ()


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
    date: str  # in UTC
    dataset: str | None  # as it was named, with its split
    class_map: ClassMap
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
