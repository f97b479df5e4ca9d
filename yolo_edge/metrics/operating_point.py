"""Precision, recall and F1 at one threshold, and how F1 varies with it."""

from __future__ import annotations

from typing import NamedTuple, Sequence

import numpy as np

from yolo_edge.metrics.average_precision import Outcomes

# Those that the best is chosen among. The first few are for models whose scores are all low.
CONFS = tuple([n / 1000 for n in range(1, 10)] + [n / 100 for n in range(1, 100)])


class OperatingPoint(NamedTuple):
    """As fractions. With no detections, precision is 0."""

    conf: float
    precision: float
    recall: float
    f1: float

    def __str__(self) -> str:
        return f"recall {self.recall:.2f} and precision {self.precision:.2f} at conf {self.conf:g}"


class Tradeoff(NamedTuple):
    point: OperatingPoint
    best: OperatingPoint | None  # the highest F1; None if nothing is ever found
    f1_curve: list[float]  # at each of CONFS


class Tradeoffs(NamedTuple):
    """Like mAP, these count only the classes that have an object which is not difficult."""

    overall: Tradeoff
    classes: dict[int, Tradeoff]


def tradeoffs(images: Sequence[Outcomes], conf: float) -> Tradeoffs:
    """`images` must hold every detection above both `conf` and the first of CONFS."""
    scores, class_ids, hits, objects = (np.concatenate(column) for column in zip(*images))

    def among(classes: np.typing.NDArray[np.int32]) -> Tradeoff:
        rows, count = np.isin(class_ids, classes), np.isin(objects, classes).sum()
        limits = np.array([conf, *CONFS], np.float32)
        kept, found = (
            len(some) - np.sort(some).searchsorted(limits, "right")
            for some in (scores[rows], scores[rows & hits])
        )
        figures = found / np.maximum(kept, 1), found / count, 2 * found / (kept + count)
        own, *curve = map(OperatingPoint, (conf, *CONFS), *(x.tolist() for x in figures))
        highest = max(point.f1 for point in curve)
        best = [point for point in curve if point.f1 == highest]  # the middle is the safest
        return Tradeoff(own, best[len(best) // 2] if highest else None, [x.f1 for x in curve])

    labelled = np.unique(objects)
    return Tradeoffs(among(labelled), {int(x[0]): among(x) for x in labelled[:, np.newaxis]})
