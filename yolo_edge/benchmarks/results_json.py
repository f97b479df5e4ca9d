"""A bench's result in its stored form, and a reference read back from one."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path
from typing import Any, Collection

import numpy as np

from yolo_edge.artifact.bench_results import (
    BENCH_VERSION,
    StoredBench,
    StoredModel,
    read_stored_bench,
)
from yolo_edge.benchmarks.results import BenchResult, Evaluation, ModelResult
from yolo_edge.datasets.image_set import ImageSet
from yolo_edge.errors import InputError
from yolo_edge.metrics.average_precision import ClassAp, MeanAp
from yolo_edge.runtime.detections import Detections
from yolo_edge.runtime.detector import DEFAULT_CONF
from yolo_edge.spec import ModelSpec

IDENTITY = ("path", "backend", "precision", "hardware", "weights_sha256", "is_export")


def to_json(bench: BenchResult) -> StoredBench:
    outside = [result for result in bench.everyone if result not in bench.models]
    timed, gate = bench.models[0].latency, bench.gate
    return StoredBench(
        format_version=BENCH_VERSION,
        passed=bench.passed,
        verdict=bench.verdict.text if bench.verdict else None,
        gates=[gate._asdict() for gate in bench.verdict.gates] if bench.verdict else [],
        date=bench.date,
        dataset=bench.dataset,
        class_map=bench.class_map,
        frame_size=bench.frame_size,
        fps=bench.fps,
        images=bench.images,
        data_sha256=bench.data_sha256,
        system=bench.system,
        max_map_drop=gate.max_map_drop if gate else None,
        min_agreement=gate.min_agreement if gate else None,
        frames=len(timed.times) if timed else None,
        models=list(map(_stored, bench.models)),
        reference=_stored(outside[0]) if outside else None,
    )


def read_reference(path: Path, data: ImageSet, weights: Collection[str]) -> ModelResult:
    """The saved model to compare with. `weights` are those of the models now being measured."""
    try:
        saved = read_stored_bench(path)
        if saved["data_sha256"] != data.fingerprint:
            raise InputError(
                f"{path} was measured on other images or labels than these. Use the same data "
                "and split, or run `bench --json` again on them."
            )
        models = [saved["reference"]] if saved["reference"] else saved["models"]
        exports = [model for model in models if model["is_export"]]
        own = [model for model in exports if model["weights_sha256"] in weights]
        choices = own[:1] or exports or models
        if len(choices) != 1:
            raise InputError(
                f"{path} holds several models that could be the reference. Save a result for "
                "that one alone."
            )
        return _result(choices[0], len(data.samples), data.labelled)
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise InputError(
            f"{path} is not a whole result from `bench --json` ({error!r}). Save it again."
        ) from error


def _stored(result: ModelResult) -> StoredModel:
    accuracy, latency, found = result.accuracy, result.latency, result.evaluation
    change, agreement, classes, latency_ms = result.change, result.agreement, None, None
    if found and accuracy:
        classes = {found.names[index]: ap._asdict() for index, ap in accuracy.classes.items()}
    point, class_points = result.operating_point, None
    if found and found.tradeoffs:
        class_points = {
            found.names[index]: {**own._asdict(), "best_conf": best.conf if best else None}
            for index, (own, best, _) in found.tradeoffs.classes.items()
        }
    if latency:
        latency_ms = {name: getattr(latency, name) for name in ("p50", "p90", "p99", "first")}
        latency_ms["max"] = max(latency.times)
    return StoredModel(
        path=result.path,
        backend=result.backend,
        precision=result.precision,
        hardware=result.hardware,
        weights_sha256=result.weights_sha256,
        is_export=result.is_export,
        sha256=result.sha256,
        spec=asdict(result.spec) if result.spec else None,
        map=result.map,
        map_voc07=accuracy.eleven_point if accuracy else None,
        conf=found.conf if found else None,
        operating_point=point._asdict() if point else None,
        best_conf=result.best_conf,
        class_operating_points=class_points,
        confusion=found.confusion.tolist() if found and found.confusion is not None else None,
        reference=result.reference.path if result.reference else None,
        map_change=change._asdict() if change else None,
        agreement=agreement._asdict() if agreement else None,
        calibration_overlap=result.calibration_overlap,
        latency_ms=latency_ms,
        missed_deadlines=latency.missed if latency else None,
        stages_ms=result.stages_ms,
        sensors=result.sensors,
        names=found.names if found else None,
        classes=classes,
        resampled_map=accuracy.resampled if accuracy else None,
        detections=list(map(_rows, found.detections)) if found else None,
    )


def _rows(found: Detections) -> list[list[float]]:
    return list(np.column_stack([found.boxes, found.scores, found.class_ids]).round(4).tolist())


def _result(model: Any, images: int, labelled: bool) -> ModelResult:
    names, accuracy = tuple(model["names"]), None
    tables = [np.array(rows, np.float32).reshape(-1, 6) for rows in model["detections"]]
    found = [Detections(t[:, :4], t[:, 4], t[:, 5].astype(np.int32), names) for t in tables]
    if len(found) != images:
        raise ValueError("it has another number of images")
    if labelled:
        classes = {names.index(name): ClassAp(**ap) for name, ap in model["classes"].items()}
        points = float(model["map"]), float(model["map_voc07"])
        if not np.isfinite(points).all():
            raise ValueError("its mAP is not a number")
        accuracy = MeanAp(*points, classes, list(map(float, model["resampled_map"])))
    identity = {name: model[name] for name in IDENTITY}
    spec = ModelSpec.from_dict(model["spec"]) if model.get("spec") else None
    evaluation = Evaluation(names, found, float(model.get("conf", DEFAULT_CONF)), accuracy)
    return ModelResult(**identity, sha256=model.get("sha256"), spec=spec, evaluation=evaluation)
