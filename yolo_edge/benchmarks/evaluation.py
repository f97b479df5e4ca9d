"""Running detectors over a dataset, and what is kept of each."""

from __future__ import annotations

from dataclasses import replace
from typing import Mapping, Sequence

import numpy as np

from yolo_edge.benchmarks.results import Evaluation
from yolo_edge.datasets.image_set import ImageSet
from yolo_edge.media.images import read_image
from yolo_edge.media.prefetch import prefetch
from yolo_edge.metrics.average_precision import Outcomes, match, summarise
from yolo_edge.metrics.confusion import confusion_matrix
from yolo_edge.metrics.operating_point import CONFS, tradeoffs
from yolo_edge.metrics.scoring import SCORING, common_names, truths_for
from yolo_edge.runtime.decode import Floats, decode
from yolo_edge.runtime.detections import Detections
from yolo_edge.runtime.detector import DEFAULT_THRESHOLDS, Detector
from yolo_edge.runtime.frames import Frame


def evaluate(names: Mapping[Detector, Sequence[str]], data: ImageSet) -> list[Evaluation]:
    """`names` has what the dataset calls each detector's classes. Each image is decoded once."""
    runs = [_Run(detector, own, data) for detector, own in names.items()]
    frames = prefetch(read_image, [sample.image for sample in data.samples], "Scoring")
    for index, frame in enumerate(frames):
        for run in runs:
            run.add(index, frame)
    return [run.evaluation() for run in runs]


class _Run:
    def __init__(self, detector: Detector, names: Sequence[str], data: ImageSet) -> None:
        assert isinstance(detector.conf, float)
        self._detector, self._conf, self._names = detector, detector.conf, common_names(names)
        self._spec = replace(detector.record.spec, names=self._names)
        numbers = {name: number for number, name in enumerate(self._names)}
        class_ids = np.array([numbers[name] for name in names])
        self._order = class_ids.argsort(kind="stable")
        self._starts = class_ids[self._order].searchsorted(np.arange(len(self._names)))
        self._truths = truths_for(data.samples, self._names) if data.labelled else None
        self._working: list[Detections] = []
        self._for_map: list[Outcomes] = []
        self._for_tradeoffs: list[Outcomes] = []

    def add(self, index: int, frame: Frame) -> None:
        self._detector(frame)
        grid, size = self._renumbered(self._detector.last_grid()), frame.shape[1::-1]
        # A lower threshold only lengthens a detector's list, so one list serves every threshold.
        lowest = DEFAULT_THRESHOLDS._replace(conf=min(self._conf, CONFS[0]))
        found = decode(grid, self._spec, lowest, *size)
        self._working.append(found[found.scores > np.float32(self._conf)])
        if self._truths is not None:
            truth = self._truths[index]
            self._for_tradeoffs.append(match(found, truth))
            self._for_map.append(match(decode(grid, self._spec, SCORING, *size), truth))

    def evaluation(self) -> Evaluation:
        if self._truths is None:
            return Evaluation(self._names, self._working, self._conf)
        accuracy, curves = summarise(self._for_map), tradeoffs(self._for_tradeoffs, self._conf)
        confusion = confusion_matrix(self._working, self._truths, len(self._names))
        return Evaluation(self._names, self._working, self._conf, accuracy, curves, confusion)

    def _renumbered(self, grid: Floats) -> Floats:
        """Classes that share a name become one, with the highest of their values."""
        boxes, classes = np.split(grid, [5 * self._spec.boxes], axis=3)
        merged = np.maximum.reduceat(classes[..., self._order], self._starts, axis=3)
        return np.concatenate([boxes, merged], axis=3)
