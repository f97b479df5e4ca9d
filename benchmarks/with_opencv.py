"""The pre- and post-processing that a user would write with OpenCV and numpy."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import cv2
import numpy as np

from yolo_edge.runtime.decode import Floats, Thresholds
from yolo_edge.runtime.frames import Frame
from yolo_edge.spec import ModelSpec


def prepare(frame: Frame, spec: ModelSpec, image: Floats | None = None) -> Floats:
    image = np.empty(spec.input_shape, np.float32) if image is None else image
    rgb = cv2.cvtColor(cv2.resize(frame, (spec.width, spec.height)), cv2.COLOR_BGR2RGB)
    np.divide(rgb.transpose(2, 0, 1), np.float32(255), out=image[0])
    return image


def find_boxes(grid: Floats, spec: ModelSpec, frame: Frame, thresholds: Thresholds) -> Any:
    """Rectangles as x, y, width and height in pixels; scores; classes."""
    boxes, scores = split_grid(grid, spec)
    box_ids, class_ids = np.nonzero(scores > thresholds.conf)
    boxes, scores = boxes[box_ids], scores[box_ids, class_ids]
    corners = (boxes[:, :2] + cell_offsets(spec)[box_ids]) / spec.side - boxes[:, 2:4] / 2
    rectangles = np.hstack([corners, boxes[:, 2:4]]) * np.tile(frame.shape[1::-1], 2)
    apart = rectangles + np.outer(class_ids, (1e5, 0, 0, 0))  # NMS within each class
    kept = list(np.ravel(cv2.dnn.NMSBoxes(apart.tolist(), scores, 0, thresholds.iou)))
    return rectangles[kept], scores[kept], class_ids[kept]


def split_grid(grid: Any, spec: ModelSpec) -> tuple[Any, Any]:
    """Boxes (N, 5) and scores (N, C), in numpy or torch."""
    cells = grid.reshape(spec.side**2, -1)
    boxes = cells[:, : 5 * spec.boxes].reshape(-1, spec.boxes, 5)
    scores = boxes[:, :, 4:] * cells[:, None, 5 * spec.boxes :]
    return boxes.reshape(-1, 5), scores.reshape(-1, spec.classes)


@lru_cache(maxsize=None)
def cell_offsets(spec: ModelSpec) -> Floats:
    rows, columns = np.divmod(np.arange(spec.box_count) // spec.boxes, spec.side)
    return np.stack([columns, rows], axis=1).astype(np.float32)
