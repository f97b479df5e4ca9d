"""A bench as JSON, and a reference read back from it."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path
from typing import Any, Collection

import numpy as np

from yolo_edge.benchmarks.accuracy import Data, Evaluation
from yolo_edge.benchmarks.average_precision import ClassAp, MeanAp
from yolo_edge.benchmarks.results import Bench, Gate, Result
from yolo_edge.documents import read_json
from yolo_edge.errors import InputError
from yolo_edge.runtime.detections import Detections
from yolo_edge.spec import ModelSpec

FORMAT_VERSION = 1
MAX_RESULT_BYTES = 1 << 30
IDENTITY = ("path", "backend", "precision", "hardware", "weights_sha256", "is_export")
SETTINGS = ("frame_size", "fps", "images", "data_sha256", "system")


def to_json(bench: Bench) -> dict[str, Any]:
    outside = [result for result in bench.everyone if result not in bench.results]
    timed = bench.results[0].latency
    return {
        "format_version": FORMAT_VERSION,
        "passed": bench.verdict and bench.verdict.passed,
        "verdict": bench.verdict and bench.verdict.text,
        **{name: getattr(bench, name) for name in SETTINGS},
        **(bench.gate._asdict() if bench.gate else dict.fromkeys(Gate._fields)),
        "frames": timed and len(timed.times),
        "models": list(map(_model, bench.results)),
        "reference": _model(outside[0]) if outside else None,
    }


def read_reference(path: Path, data: Data, weights: Collection[str]) -> Result:
    """The saved model to compare with. `weights` are those of the models now being measured."""
    saved = read_json(path, MAX_RESULT_BYTES)
    try:
        if saved["format_version"] > FORMAT_VERSION:
            raise InputError(f"{path} is from a later release. Upgrade yolo-edge.")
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


def _model(result: Result) -> dict[str, Any]:
    accuracy, latency, change, found = (
        result.accuracy,
        result.latency,
        result.change,
        result.evaluation,
    )
    agreement = result.agreement
    return {
        **{name: getattr(result, name) for name in IDENTITY},
        "sha256": result.sha256,
        "spec": result.spec and asdict(result.spec),
        "map": accuracy and accuracy.all_point,
        "map_voc07": accuracy and accuracy.eleven_point,
        "reference": result.reference and result.reference.path,
        "map_change": change and change._asdict(),
        "agreement": agreement and agreement._asdict(),
        "calibration_overlap": result.calibration_overlap,
        "latency_ms": latency
        and {
            **{name: getattr(latency, name) for name in ("p50", "p90", "p99", "first")},
            "max": max(latency.times),
        },
        "missed_deadlines": latency and latency.missed,
        "stages_ms": result.stages_ms,
        "sensors": result.sensors,
        "names": found and found.names,
        "classes": found
        and accuracy
        and {found.names[index]: ap._asdict() for index, ap in accuracy.classes.items()},
        "resampled_map": accuracy and accuracy.resampled,
        "detections": found
        and [
            np.column_stack([d.boxes, d.scores, d.class_ids]).round(4).tolist()
            for d in found.detections
        ],
    }


def _result(model: Any, images: int, labelled: bool) -> Result:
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
    evaluation = Evaluation(names, found, accuracy)
    return Result(**identity, sha256=model.get("sha256"), spec=spec, evaluation=evaluation)
