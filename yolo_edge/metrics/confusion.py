"""Which class each object was taken for."""

from __future__ import annotations

from typing import Sequence

import numpy as np
from numpy.typing import NDArray

from yolo_edge.metrics.average_precision import MATCH_IOU, Truth, claims, iou_matrix
from yolo_edge.runtime.detections import Detections


def confusion_matrix(
    detections: Sequence[Detections], truths: Sequence[Truth], classes: int
) -> NDArray[np.int64]:
    """A row for each label and a column for each detected class; the last of each is for none.

    The diagonal holds the hits that mAP counts. What is left is paired by overlap alone.
    """
    counts = np.zeros((classes + 1, classes + 1), np.int64)
    for found, truth in zip(detections, truths):
        owners, counted = claims(found, truth)
        free = ~truth.difficult
        free[owners[owners >= 0]] = False
        overlaps = iou_matrix(found.boxes.astype(np.float64), truth.boxes)
        overlaps *= (counted & (owners < 0))[:, np.newaxis] & free
        overlaps *= found.class_ids[:, np.newaxis] != truth.class_ids
        while overlaps.max(initial=0) >= MATCH_IOU:
            row, column = np.unravel_index(overlaps.argmax(), overlaps.shape)
            owners[row], free[column] = column, False
            overlaps[row] = overlaps[:, column] = 0
        labels = np.append(truth.class_ids, np.int32(classes))[owners]
        np.add.at(counts, (labels[counted], found.class_ids[counted]), 1)
        np.add.at(counts[:, classes], truth.class_ids[free], 1)
    return counts
