"""PASCAL VOC's average precision at IoU 0.5, and how it varies with the choice of images."""

from __future__ import annotations

from typing import Iterable, NamedTuple, Sequence

import numpy as np
from numpy.typing import NDArray

from yolo_edge.runtime.detections import Detections

MATCH_IOU = 0.5
CURVE_POINTS = 51
RESAMPLES = 1000
# Neighbouring images are drawn together: the work stays linear, and a video's frames are alike.
MOST_BLOCKS = 250
RESAMPLED_HITS = 512  # at a time

Doubles = NDArray[np.float64]


class Truth(NamedTuple):
    boxes: Doubles
    class_ids: NDArray[np.int32]
    difficult: NDArray[np.bool_]
    crowd: NDArray[np.bool_]


class Outcomes(NamedTuple):
    """One image's detections that count, and the classes of its objects that do."""

    scores: NDArray[np.float32]
    class_ids: NDArray[np.int32]
    hits: NDArray[np.bool_]
    objects: NDArray[np.int32]


class ClassAp(NamedTuple):
    objects: int
    all_point: float
    eleven_point: float
    precisions: list[float]  # at evenly spaced recalls from 0 to 1


class MeanAp(NamedTuple):
    """In points, over the classes that have an object which is not difficult."""

    all_point: float
    eleven_point: float
    classes: dict[int, ClassAp]
    resampled: list[float]  # all-point, on draws that depend only on the number of images


class Change(NamedTuple):
    """In points of all-point mAP, with its 95% interval from a paired bootstrap."""

    points: float
    low: float
    high: float

    @property
    def is_noise(self) -> bool:
        return self.low <= 0 <= self.high


def change_between(new: MeanAp, old: MeanAp) -> Change:
    """Both are for the same images and labels."""
    low, high = np.percentile(np.subtract(new.resampled, old.resampled), (2.5, 97.5))
    return Change(new.all_point - old.all_point, float(low), float(high))


def mean_ap(detections: Iterable[Detections], truths: Iterable[Truth]) -> MeanAp:
    return summarise([match(found, truth) for found, truth in zip(detections, truths)])


def match(found: Detections, truth: Truth) -> Outcomes:
    """`found` must be in falling order, as a detector gives it."""
    owners, counts = claims(found, truth)
    objects = truth.class_ids[~truth.difficult]
    return Outcomes(found.scores[counts], found.class_ids[counts], owners[counts] >= 0, objects)


def claims(found: Detections, truth: Truth) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    """For each detection: the object that it is the first to find, or -1; and whether it counts."""
    owners, counts = np.full(len(found), -1, np.intp), np.ones(len(found), bool)
    same = found.class_ids[:, np.newaxis] == truth.class_ids
    (rows,) = same.any(axis=1).nonzero()
    if len(rows):
        shared, own, theirs = _areas(found.boxes[rows].astype(np.float64), truth.boxes)
        overlaps = shared / (own + theirs - shared) * (same[rows] & ~truth.crowd)
        nearest, close = overlaps.argmax(axis=1), overlaps.max(axis=1) >= MATCH_IOU
        claimed, first_claims = np.unique(nearest[close], return_index=True)
        owners[rows[close][first_claims]] = claimed
        in_crowd = ((shared / own >= MATCH_IOU) & same[rows] & truth.crowd).any(axis=1)
        counts[rows] = ~np.where(close, truth.difficult[nearest], in_crowd)
    return owners, counts


def summarise(images: Sequence[Outcomes]) -> MeanAp:
    scores, class_ids, hits, objects = (np.concatenate(column) for column in zip(*images))
    block_count = min(len(images), MOST_BLOCKS)
    blocks = (np.arange(len(images)) * block_count // len(images)).astype(np.int16)
    found_in = blocks.repeat([len(image.hits) for image in images])
    objects_in = blocks.repeat([len(image.objects) for image in images])
    # RandomState's stream never changes, so a saved result pairs with a new one.
    draws = np.random.RandomState(0).randint(block_count, size=(RESAMPLES, block_count))
    weights = np.array([np.bincount(draw, minlength=block_count) for draw in draws], np.float32)

    by_class = class_ids.astype(np.int16).argsort(kind="stable")
    class_ids = class_ids[by_class]
    classes, resampled = {}, []
    for class_id in np.unique(objects).tolist():
        rows = by_class[slice(*np.searchsorted(class_ids, [class_id, class_id + 1]))]
        rows = rows[(-scores[rows]).argsort(kind="stable")]
        per_block = np.bincount(objects_in[objects == class_id], minlength=block_count)
        classes[class_id] = _average_precision(hits[rows], int(per_block.sum()))
        with np.errstate(invalid="ignore"):  # a draw may hold no object of the class
            areas = _resampled_areas(hits[rows], found_in[rows], weights)
            resampled.append(100 * areas / (weights @ per_block))
    means = np.mean([(found.all_point, found.eleven_point) for found in classes.values()], axis=0)
    present = np.isfinite(resampled).sum(axis=0)
    drawn = np.nansum(resampled, axis=0)[present > 0] / present[present > 0]
    return MeanAp(float(means[0]), float(means[1]), classes, drawn.round(4).tolist())


def iou_matrix(first: Doubles, second: Doubles) -> Doubles:
    shared, own, theirs = _areas(first, second)
    return shared / (own + theirs - shared)


def _areas(first: Doubles, second: Doubles) -> tuple[Doubles, Doubles, Doubles]:
    """Each pair's shared area, and each box's own. VOC counts both end pixels, hence the ones."""
    first = first[:, np.newaxis]
    sides = np.minimum(first[..., 2:], second[:, 2:]) - np.maximum(first[..., :2], second[:, :2])
    own, theirs = ((boxes[..., 2:] - boxes[..., :2] + 1).prod(axis=-1) for boxes in (first, second))
    return np.maximum(sides + 1, 0).prod(axis=-1), own, theirs


def _average_precision(hits: NDArray[np.bool_], objects: int) -> ClassAp:
    found = np.arange(1, hits.sum() + 1)
    precision = found / (np.flatnonzero(hits) + 1)
    envelope = 100 * np.maximum.accumulate(np.append(precision, 0)[::-1])[::-1]

    def at_recalls(count: int) -> Doubles:  # in integers, so exact
        places = np.searchsorted((count - 1) * found, np.arange(count) * objects)
        return envelope[places]

    curve = (at_recalls(CURVE_POINTS) / 100).round(4).tolist()
    return ClassAp(objects, float(envelope.sum() / objects), float(at_recalls(11).mean()), curve)


def _resampled_areas(
    hits: NDArray[np.bool_], blocks: NDArray[np.int16], weights: NDArray[np.float32]
) -> Doubles:
    """For each draw, the sum of the precision envelope over the hits, each as often as drawn."""
    (ranks,) = hits.nonzero()
    block_count = weights.shape[1]
    areas, best = np.zeros(len(weights)), np.zeros((len(weights), 1), np.float32)
    end = len(blocks)
    seen_before, hit_before = (
        np.bincount(b, minlength=block_count) for b in (blocks, blocks[ranks])
    )
    for start in reversed(range(0, len(ranks), RESAMPLED_HITS)):
        chunk = ranks[start : start + RESAMPLED_HITS]
        span = slice(chunk[0], chunk[-1] + 1)
        seen_before -= np.bincount(blocks[chunk[0] : end], minlength=block_count)
        hit_before -= np.bincount(blocks[chunk], minlength=block_count)
        end = chunk[0]
        next_hit = hits[span].cumsum() - hits[span]
        steps = np.bincount(next_hit * block_count + blocks[span], None, len(chunk) * block_count)
        seen = steps.reshape(-1, block_count).cumsum(axis=0) + seen_before
        drawn = weights[:, blocks[chunk]]
        found = drawn.cumsum(axis=1) + weights @ hit_before[:, np.newaxis].astype(np.float32)
        precision = found / np.maximum(weights @ seen.T.astype(np.float32), 1)
        envelope = np.maximum.accumulate(np.maximum(precision, best)[:, ::-1], axis=1)[:, ::-1]
        areas += (envelope * drawn).sum(axis=1)
        best = envelope[:, :1]
    return areas
