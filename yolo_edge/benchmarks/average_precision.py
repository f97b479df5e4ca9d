"""PASCAL VOC's average precision at IoU 0.5, all-point and 11-point."""

from __future__ import annotations

from typing import NamedTuple, Sequence

import numpy as np
from numpy.typing import NDArray

from yolo_edge.runtime.detections import Detections

MATCH_IOU = 0.5

Doubles = NDArray[np.float64]


class Truth(NamedTuple):
    boxes: Doubles
    class_ids: NDArray[np.int32]
    difficult: NDArray[np.bool_]


class MeanAp(NamedTuple):
    """In points, over the classes that have an object which is not difficult."""

    all_point: float
    eleven_point: float


def mean_ap(detections: Sequence[Detections], truths: Sequence[Truth]) -> MeanAp:
    """Each image's detections must be in falling order, as a detector gives them."""
    matched = [_match(found, truth) for found, truth in zip(detections, truths)]
    scores, class_ids, hits = (np.concatenate(column) for column in zip(*matched))
    order = np.lexsort((-scores, class_ids))
    class_ids, hits = class_ids[order], hits[order]
    countable = np.concatenate([truth.class_ids[~truth.difficult] for truth in truths])
    per_class = []
    for class_id, objects in zip(*np.unique(countable, return_counts=True)):
        start, end = np.searchsorted(class_ids, [class_id, class_id + 1])
        per_class.append(_average_precision(hits[start:end], objects))
    return MeanAp(*(100 * np.mean(per_class, axis=0)).tolist())


def _match(
    found: Detections, truth: Truth
) -> tuple[NDArray[np.float32], NDArray[np.int32], NDArray[np.bool_]]:
    """The score, class and outcome of each detection that counts."""
    hits = np.zeros(len(found), bool)
    if not len(truth.boxes):
        return found.scores, found.class_ids, hits
    overlaps = iou_matrix(found.boxes.astype(np.float64), truth.boxes)
    overlaps[found.class_ids[:, np.newaxis] != truth.class_ids] = 0
    nearest = overlaps.argmax(axis=1)
    close = overlaps.max(axis=1) >= MATCH_IOU
    _, first_claims = np.unique(nearest[close], return_index=True)
    hits[np.flatnonzero(close)[first_claims]] = True
    counts = ~(close & truth.difficult[nearest])
    return found.scores[counts], found.class_ids[counts], hits[counts]


def iou_matrix(first: Doubles, second: Doubles) -> Doubles:
    """VOC counts both end pixels, hence the ones."""
    first = first[:, np.newaxis]
    sides = np.minimum(first[..., 2:], second[:, 2:]) - np.maximum(first[..., :2], second[:, :2])
    shared = (sides + 1).clip(min=0).prod(axis=-1)
    areas = [(boxes[..., 2:] - boxes[..., :2] + 1).prod(axis=-1) for boxes in (first, second)]
    iou: Doubles = shared / (areas[0] + areas[1] - shared)
    return iou


def _average_precision(hits: NDArray[np.bool_], objects: int) -> tuple[float, float]:
    found = np.cumsum(hits)
    precision = found / np.arange(1, len(hits) + 1)
    envelope = np.maximum.accumulate(np.append(precision, 0)[::-1])[::-1]
    at_tenths = np.searchsorted(10 * found, np.arange(11) * objects)  # in integers, so exact
    return float(envelope[:-1][hits].sum() / objects), float(envelope[at_tenths].mean())
