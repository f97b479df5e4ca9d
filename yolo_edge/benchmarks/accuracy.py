"""Scoring detectors on a labelled dataset."""

from __future__ import annotations

from typing import Collection, Sequence

import numpy as np

from yolo_edge.benchmarks.average_precision import MeanAp, Truth, mean_ap
from yolo_edge.data.dataset import Sample
from yolo_edge.errors import InputError
from yolo_edge.progress import say, track
from yolo_edge.runtime.detector import Detector

SCORING_CONF = 0.001  # with the IoU below, what Darknet's `yolo valid` uses
SCORING_IOU = 0.5


def score(detector: Detector, samples: Sequence[Sample], description: str) -> MeanAp:
    truths = truths_for(samples, detector.names)
    return mean_ap(
        [detector(sample.read_frame()) for sample in track(samples, description)], truths
    )


def truths_for(samples: Sequence[Sample], names: Sequence[str]) -> list[Truth]:
    """The labels in a model's numbering, matched by name. Classes that it lacks are left out."""
    numbers = {name.casefold(): index for index, name in enumerate(names)}
    truths = []
    for sample in samples:
        class_ids = np.array([numbers.get(name.casefold(), -1) for name in sample.names], np.int32)
        known = class_ids >= 0
        truths.append(Truth(sample.boxes[known], class_ids[known], sample.difficult[known]))
    return truths


def check_classes(samples: Sequence[Sample], names: Sequence[str]) -> None:
    labelled = {name.casefold() for sample in samples for name in sample.names}
    if all(truth.difficult.all() for truth in truths_for(samples, names)):
        raise InputError(
            f"The dataset has nothing to score: its classes are {_some(labelled)}, and the "
            f"model's are {_some(names)}. Use labels with the model's class names."
        )
    if unknown := labelled - {name.casefold() for name in names}:
        say(f"Not scored, as the model has no such class: {_some(unknown)}.")


def _some(names: Collection[str], most: int = 12) -> str:
    shown = ", ".join(sorted(names)[:most]) or "none"
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"
