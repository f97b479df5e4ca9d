"""Getting ready to score a model: the thresholds, and the labels in the model's own numbering."""

from __future__ import annotations

from typing import Any, Collection, Sequence

import numpy as np

from yolo_edge.datasets.sample import Sample
from yolo_edge.errors import InputError
from yolo_edge.metrics.average_precision import Truth
from yolo_edge.progress import say
from yolo_edge.runtime.decode import Thresholds
from yolo_edge.spec import MAX_CANDIDATES
from yolo_edge.text import listed

SCORING = Thresholds(0.001, 0.5, MAX_CANDIDATES)  # what Darknet's `yolo valid` uses


def common_names(names: Collection[str]) -> tuple[str, ...]:
    """In lower case and sorted, so that two models with the same classes number them alike."""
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
