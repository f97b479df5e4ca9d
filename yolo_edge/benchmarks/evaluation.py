"""Running detectors over a dataset, and what is kept of each."""

from __future__ import annotations

from dataclasses import replace
from typing import Sequence

import numpy as np

from yolo_edge.benchmarks.results import Evaluation
from yolo_edge.datasets.image_set import ImageSet
from yolo_edge.media.images import read_image
from yolo_edge.media.prefetch import prefetch
from yolo_edge.metrics.average_precision import Outcomes, match, summarise
from yolo_edge.metrics.scoring import SCORING, common_names, truths_for
from yolo_edge.runtime.decode import decode
from yolo_edge.runtime.detections import Detections
from yolo_edge.runtime.detector import Detector


def evaluate(detectors: Sequence[Detector], data: ImageSet) -> list[Evaluation]:
    """Each image is decoded once, ahead of its turn, for all the detectors."""
    names = [common_names(detector.names) for detector in detectors]
    numbering = [_numbers(detector.names, common) for detector, common in zip(detectors, names)]
    working: list[list[Detections]] = [[] for _ in detectors]
    outcomes: list[list[Outcomes]] = [[] for _ in detectors]
    truths = {common: truths_for(data.samples, common) for common in names}
    frames = prefetch(read_image, [sample.image for sample in data.samples], "Scoring")
    for image, frame in enumerate(frames):
        for index, detector in enumerate(detectors):
            found, common = detector(frame), names[index]
            numbers = numbering[index]
            working[index].append(replace(found, class_ids=numbers[found.class_ids], names=common))
            if data.labelled:
                size = frame.shape[1], frame.shape[0]
                found = decode(detector.last_grid(), detector.record.spec, SCORING, *size)
                found = replace(found, class_ids=numbers[found.class_ids])
                outcomes[index].append(match(found, truths[common][image]))
    return [
        Evaluation(common, found, summarise(matched) if data.labelled else None)
        for common, found, matched in zip(names, working, outcomes)
    ]


def _numbers(names: Sequence[str], common: Sequence[str]) -> np.typing.NDArray[np.int32]:
    places = {name: index for index, name in enumerate(common)}
    return np.array([places[name.casefold()] for name in names], np.int32)
