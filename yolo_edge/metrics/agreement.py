"""How far two models' detections on the same images agree. It needs no labels."""

from __future__ import annotations

from typing import NamedTuple, Sequence

import numpy as np

from yolo_edge.metrics.average_precision import MATCH_IOU, iou_matrix
from yolo_edge.runtime.detections import Detections

FEWEST_TO_JUDGE = 10  # detections; with fewer, one that crosses the threshold is over a tenth


class Agreement(NamedTuple):
    wanted: int  # the reference's detections
    matched: int  # of those, found again with their class at IoU 0.5
    extra: int  # found, and not in the reference
    score_shift: float  # the mean signed change, over the matches
    box_shift: float  # the mean of 1 - IoU, over the matches

    @property
    def compared(self) -> int:
        """The detections of whichever side has more, so that extra ones count as lost ones do."""
        return max(self.wanted, self.matched + self.extra)

    def __str__(self) -> str:
        if self.wanted < FEWEST_TO_JUDGE:
            return (
                f"{self.matched} of {self.wanted} detections matched, {self.extra} extra"
                f"{', which is too few to judge by' * (self.compared < FEWEST_TO_JUDGE)}"
            )
        return (
            f"{self.matched} of {self.wanted} detections matched "
            f"({self.matched / self.wanted:.0%}), {self.extra} extra; "
            f"on average, scores changed by {self.score_shift:+.3f} "
            f"and boxes overlap by {1 - self.box_shift:.0%}"
        )


def compare(found: Sequence[Detections], wanted: Sequence[Detections]) -> Agreement:
    shifts = [
        (float(ours.scores[own]) - float(theirs.scores[other]), 1 - overlap)
        for ours, theirs in zip(found, wanted)
        for own, other, overlap in _matches(ours, theirs)
    ]
    score, box = np.mean(shifts, axis=0).tolist() if shifts else (0.0, 0.0)
    extra = sum(map(len, found)) - len(shifts)
    return Agreement(sum(map(len, wanted)), len(shifts), extra, score, box)


def compare_by_class(
    found: Sequence[Detections], wanted: Sequence[Detections]
) -> dict[int, Agreement]:
    pairs: dict[int, list[tuple[Detections, ...]]] = {}
    for pair in zip(found, wanted):
        for class_id in np.union1d(pair[0].class_ids, pair[1].class_ids).tolist():
            sides = tuple(side[side.class_ids == class_id] for side in pair)
            pairs.setdefault(class_id, []).append(sides)
    return {class_id: compare(*zip(*sides)) for class_id, sides in sorted(pairs.items())}


def unmatched(found: Detections, wanted: Detections) -> tuple[Detections, Detections]:
    """Those of each side that the other lacks."""
    pairs = np.array([pair[:2] for pair in _matches(found, wanted)], int).reshape(-1, 2)
    extra, lost = (
        side[np.setdiff1d(np.arange(len(side)), rows)]
        for side, rows in zip((found, wanted), pairs.T)
    )
    return extra, lost


def disagreement(found: Detections, wanted: Detections) -> float:
    """For ranking one image among others: the score of what only one side has."""
    return float(sum(side.scores.sum() for side in unmatched(found, wanted)))


def _matches(found: Detections, wanted: Detections) -> list[tuple[int, int, float]]:
    """Best first, each wanted box takes the nearest free one of its class: indices, then IoU."""
    overlaps = iou_matrix(wanted.boxes.astype(np.float64), found.boxes.astype(np.float64))
    overlaps[wanted.class_ids[:, np.newaxis] != found.class_ids] = 0
    matches = []
    for index, row in enumerate(overlaps):
        if row.max(initial=0) >= MATCH_IOU:
            nearest = row.argmax()
            matches.append((int(nearest), index, float(row[nearest])))
            overlaps[:, nearest] = 0
    return matches
