"""Latency and accuracy for several models in one run."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Sequence

import cv2
import numpy as np

from yolo_edge.benchmarks.accuracy import SCORING_CONF, SCORING_IOU, check_classes, score
from yolo_edge.benchmarks.average_precision import MeanAp
from yolo_edge.benchmarks.latency import FRAMES_PER_TURN, Latency, measure
from yolo_edge.data.dataset import Sample
from yolo_edge.data.scenes import make_scene
from yolo_edge.runtime.detector import Detector
from yolo_edge.runtime.frames import Frame
from yolo_edge.runtime.record import Record

TURNS = 10
TIMED_FRAMES = TURNS * FRAMES_PER_TURN
DISTINCT_FRAMES = 4


@dataclass(frozen=True)
class Result:
    path: Path
    record: Record
    hardware: str
    latency: Latency
    accuracy: MeanAp | None

    def to_dict(self) -> dict[str, Any]:
        return {
            "path": str(self.path),
            "backend": self.record.backend,
            "precision": self.record.precision,
            "hardware": self.hardware,
            "map": self.accuracy and self.accuracy.all_point,
            "map_voc07": self.accuracy and self.accuracy.eleven_point,
            "latency_ms": self.latency._asdict(),
        }


def run_suite(
    models: Sequence[Path], samples: Sequence[Sample], frame_size: tuple[int, int], device: int
) -> list[Result]:
    with ExitStack() as stack:
        detectors = [stack.enter_context(Detector(model, device=device)) for model in models]
        for names in {detector.names for detector in detectors} if samples else ():
            check_classes(samples, names)
        latencies = measure(detectors, _timing_frames(samples, frame_size), TURNS)
    return [
        Result(model, detector.record, detector.hardware, latency, _score(model, samples, device))
        for model, detector, latency in zip(models, detectors, latencies)
    ]


def _score(model: Path, samples: Sequence[Sample], device: int) -> MeanAp | None:
    if not samples:
        return None
    with Detector(
        model, conf=SCORING_CONF, iou=SCORING_IOU, max_detections=None, device=device
    ) as detector:
        return score(detector, samples, "Scoring")


def _timing_frames(samples: Sequence[Sample], size: tuple[int, int]) -> list[Frame]:
    pictures = [sample.read_frame() for sample in samples[:DISTINCT_FRAMES]]
    pictures = pictures or [make_scene(seed, 640, 480).frame for seed in range(DISTINCT_FRAMES)]
    return [np.asarray(cv2.resize(picture, size), np.uint8) for picture in pictures]
