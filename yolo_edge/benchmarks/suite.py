"""Latency and parity for several models in one run."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime, timezone
from functools import partial
from pathlib import Path
from typing import Sequence

import cv2
import numpy as np

from yolo_edge.artifact.engine_file import file_digest
from yolo_edge.benchmarks.evaluation import evaluate
from yolo_edge.benchmarks.gate import judge, require_judgeable
from yolo_edge.benchmarks.latency import FRAMES_PER_TURN, measure
from yolo_edge.benchmarks.power import measure_load
from yolo_edge.benchmarks.results import BenchResult, Gate, ModelResult
from yolo_edge.benchmarks.results_json import read_reference
from yolo_edge.datasets.class_map import ClassMap, mapped_names
from yolo_edge.datasets.image_set import ImageSet
from yolo_edge.device.system import describe_system, open_sensors
from yolo_edge.errors import InputError
from yolo_edge.media.images import read_image
from yolo_edge.media.scenes import make_scene
from yolo_edge.metrics.scoring import check_classes, common_names
from yolo_edge.progress import say
from yolo_edge.runtime.detector import Detector
from yolo_edge.runtime.frames import Frame
from yolo_edge.text import listed

TURNS = 10
MOST_PACED_SECONDS = 20  # for each model; a slow camera gets fewer turns
DISTINCT_FRAMES = 4
STAGE_FRAMES = 15


@dataclass(frozen=True)
class Request:
    models: Sequence[Path]
    data: ImageSet | None
    reference: Path | None
    gate: Gate | None
    frame_size: tuple[int, int]
    fps: float | None
    device: int
    conf: float | None
    class_map: ClassMap
    dataset: str | None


def run_suite(request: Request) -> BenchResult:
    data, given = request.data, request.reference
    with ExitStack() as stack:
        detectors: dict[ModelResult, Detector] = {}

        def open_model(path: Path) -> ModelResult:
            detector = stack.enter_context(Detector(path, conf=request.conf, device=request.device))
            result = _describe(path, detector, data)
            detectors[result] = detector
            return result

        results = [open_model(path) for path in request.models]
        reference = None
        if given is not None and data is not None and given.suffix.lower() == ".json":
            reference = read_reference(given, data, {r.weights_sha256 for r in results})
        elif given is not None:
            named = (r for r in results if given.is_file() and given.samefile(r.path))
            reference = next(named, None) or open_model(given)
        mapped = {d: mapped_names(request.class_map, d.names, r.path) for r, d in detectors.items()}
        names = {result: common_names(mapped[detector]) for result, detector in detectors.items()}
        if reference is not None and reference.evaluation is not None:
            names[reference] = reference.evaluation.names
        _pair(results, reference, names)
        if request.gate is not None:
            require_judgeable(request.gate, results)
        for common in set(names.values()) if data and data.labelled else ():
            check_classes(data.samples, common)  # type: ignore[union-attr]

        _time({result: detectors[result] for result in results}, request)
        if data is not None:
            for result, found in zip(detectors, evaluate(mapped, data)):
                result.evaluation = found
    images, fingerprint = (len(data.samples), data.fingerprint) if data else (0, None)
    settings = request.frame_size, request.fps, images, fingerprint
    verdict = None if request.gate is None else judge(request.gate, results)
    origin = (
        datetime.now(timezone.utc).isoformat(timespec="seconds"),
        request.dataset,
        request.class_map,
    )
    return BenchResult(results, *settings, describe_system(), request.gate, verdict, *origin)


def _describe(path: Path, detector: Detector, data: ImageSet | None) -> ModelResult:
    record, seen = detector.record, set(detector.record.calibration)
    overlap = sum(digest in seen for digest in data.digests) if data else 0
    if overlap:
        say(f"{overlap} of the images are in {path}'s calibration set, so it may score too well.")
    kind = record.backend, record.precision, detector.hardware, record.weights_sha256
    with path.open("rb") as file:
        identity = record.source is None, file_digest(file), record.spec
    return ModelResult(str(path), *kind, *identity, calibration_overlap=overlap)


def _pair(
    results: Sequence[ModelResult],
    given: ModelResult | None,
    names: dict[ModelResult, tuple[str, ...]],
) -> None:
    """Each model meets the given reference, else its own export, else the first export."""
    exports = [result for result in results if result.is_export]
    for result in sorted(results, key=lambda found: found.is_export):
        alike = [export for export in exports if names[export] == names[result]]
        own = [export for export in alike if export.weights_sha256 == result.weights_sha256]
        if result.is_export and own[0] is result:
            own = [result] if any(other.reference is result for other in results) else []
        reference = given or next(iter(own + alike), None)
        if given and (unshared := set(names[given]) ^ set(names[result])):
            raise InputError(
                f"{result.path} and the reference {given.path} differ in their classes "
                f"({listed(unshared)}). Compare models of the same classes."
            )
        result.reference = None if reference is result and len(results) > bool(given) else reference


def _time(detectors: dict[ModelResult, Detector], request: Request) -> None:
    frames, fps = _timing_frames(request.data, request.frame_size), request.fps
    turns = TURNS if fps is None else min(round(MOST_PACED_SECONDS * fps / FRAMES_PER_TURN), TURNS)
    latencies = measure(list(detectors.values()), frames, max(turns, 1), fps)
    for (result, detector), latency in zip(detectors.items(), latencies):
        runs = [detector.time_stages(frames[0]) for _ in range(STAGE_FRAMES)]
        result.latency = latency
        result.stages_ms = {name: float(np.median([r[name] for r in runs])) for name in runs[0]}
        sensors = open_sensors(request.device if result.backend == "tensorrt" else None)
        result.sensors = measure_load(partial(detector, frames[0]), sensors, fps)


def _timing_frames(data: ImageSet | None, size: tuple[int, int]) -> list[Frame]:
    if data is None:
        pictures = [make_scene(seed, 640, 480).frame for seed in range(DISTINCT_FRAMES)]
    else:
        pictures = [read_image(sample.image) for sample in data.samples[:DISTINCT_FRAMES]]
    return [np.asarray(cv2.resize(picture, size), np.uint8) for picture in pictures]
