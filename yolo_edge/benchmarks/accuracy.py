"""Running detectors over a dataset, and what is kept of each."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, replace
from typing import Any, Collection, Sequence

import numpy as np

from yolo_edge.benchmarks.average_precision import MeanAp, Outcomes, Truth, match, summarise
from yolo_edge.data.dataset import Sample
from yolo_edge.data.images import image_digest, read_image
from yolo_edge.data.prefetch import prefetch
from yolo_edge.errors import InputError
from yolo_edge.progress import say
from yolo_edge.runtime.decode import Thresholds, decode
from yolo_edge.runtime.detections import Detections
from yolo_edge.runtime.detector import Detector
from yolo_edge.spec import MAX_CANDIDATES
from yolo_edge.text import listed

SCORING = Thresholds(0.001, 0.5, MAX_CANDIDATES)  # what Darknet's `yolo valid` uses


@dataclass(frozen=True)
class Evaluation:
    """Classes are numbered as in `names`, which is sorted, so that any two models agree."""

    names: tuple[str, ...]
    detections: list[Detections]  # for each image, at the working threshold
    accuracy: MeanAp | None


@dataclass(frozen=True)
class Data:
    samples: Sequence[Sample]
    labelled: bool
    digests: list[str]  # of each image

    @classmethod
    def of(cls, samples: Sequence[Sample], labelled: bool) -> Data:
        images = [sample.image for sample in samples]
        return cls(samples, labelled, list(prefetch(image_digest, images, "Reading images")))

    @property
    def fingerprint(self) -> str:
        """The same for the same images and labels, wherever they are and in whichever form."""
        digest = hashlib.sha256()
        for sample, image in zip(self.samples, self.digests):
            boxes = np.floor(sample.boxes + 0.2071).tolist()  # no usual label lies on that step
            flags = sample.difficult.tolist(), sample.crowd.tolist()
            labels = sorted(zip(map(str.casefold, sample.names), boxes, *flags))
            digest.update(repr((image, labels)).encode())
        return digest.hexdigest()


def evaluate(detectors: Sequence[Detector], data: Data) -> list[Evaluation]:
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


def common_names(names: Collection[str]) -> tuple[str, ...]:
    return tuple(sorted({name.casefold() for name in names}))


def truths_for(samples: Sequence[Sample], names: Sequence[str]) -> list[Truth]:
    """The labels in a model's numbering, matched by name. Classes that it lacks are left out."""
    numbers = {name.casefold(): index for index, name in enumerate(names)}
    truths = []
    for sample in samples:
        class_ids = np.array([numbers.get(name.casefold(), -1) for name in sample.names], np.int32)
        columns: tuple[Any, ...] = sample.boxes, class_ids, sample.difficult, sample.crowd
        truths.append(Truth(*(column[class_ids >= 0] for column in columns)))
    return truths


def check_classes(samples: Sequence[Sample], names: Sequence[str]) -> None:
    labelled = {name.casefold() for sample in samples for name in sample.names}
    if all(truth.difficult.all() for truth in truths_for(samples, names)):
        raise InputError(
            f"The dataset has nothing to score: its classes are {listed(labelled)}, and the "
            f"model's are {listed(names)}. Use labels with the model's class names."
        )
    if unknown := labelled.difference(common_names(names)):
        say(f"Not scored, as the model has no such class: {listed(unknown)}.")
    if unused := set(common_names(names)) - labelled:
        say(f"Not scored, as the labels have no such object: {listed(unused)}.")


def _numbers(names: Sequence[str], common: Sequence[str]) -> np.typing.NDArray[np.int32]:
    places = {name: index for index, name in enumerate(common)}
    return np.array([places[name.casefold()] for name in names], np.int32)
