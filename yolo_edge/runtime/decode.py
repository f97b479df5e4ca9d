"""Decode, threshold and per-class NMS in numpy: the twin of `kernels/decode_nms.cu`.

Both do the same float32 operations in the same order, so they agree to the bit.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from yolo_edge.errors import InferenceError
from yolo_edge.runtime.detections import Detections
from yolo_edge.runtime.resize import input_to_frame
from yolo_edge.spec import ModelSpec

Floats = NDArray[np.float32]

NOT_FINITE = (
    "The network gave NaN or infinity for this frame, so its boxes are unknown. "
    "In FP16 or INT8 that is an overflow: build the engine with --fp32."
)


class Thresholds(NamedTuple):
    conf: float
    iou: float
    max_detections: int


def decode(
    grid: Floats, spec: ModelSpec, thresholds: Thresholds, width: int, height: int
) -> Detections:
    if not np.isfinite(grid).all():
        raise InferenceError(NOT_FINITE)
    cells = grid.reshape(spec.side**2, -1)
    boxes = cells[:, : 5 * spec.boxes].reshape(-1, spec.boxes, 5)
    with np.errstate(all="ignore"):  # empty boxes divide 0 by 0, and huge ones overflow
        scores = (boxes[:, :, 4:] * cells[:, np.newaxis, 5 * spec.boxes :]).ravel()
        passed = np.flatnonzero(scores > np.float32(thresholds.conf))
        passed = passed[np.argsort(-scores[passed], kind="stable")]
        box_ids, class_ids = np.divmod(passed, spec.classes)
        live, slots = np.unique(box_ids, return_inverse=True)
        corners = _corners(boxes.reshape(-1, 5)[live], live // spec.boxes, spec.side)
        overlaps = _iou_matrix(corners) > np.float32(thresholds.iou)
        kept = _suppress(overlaps, slots, class_ids, thresholds.max_detections)
        mapping = np.array([*input_to_frame(spec, width, height), width, height], np.float32)
        origin, gain, size = mapping.reshape(3, 2)
        fractions = (corners[slots[kept]].reshape(-1, 2) - origin) * gain
    pixels = (fractions.clip(0, 1) * size).reshape(-1, 4)
    return Detections(pixels, scores[passed[kept]], class_ids[kept].astype(np.int32))


def _corners(boxes: Floats, cells: NDArray[np.intp], side: int) -> Floats:
    cell_corners = np.stack([cells % side, cells // side], axis=1).astype(np.float32)
    centres = (boxes[:, :2] + cell_corners) / np.float32(side)
    halves = np.abs(boxes[:, 2:4]) * np.float32(0.5)
    return np.concatenate([centres - halves, centres + halves], axis=1)


def _iou_matrix(corners: Floats) -> Floats:
    x1, y1, x2, y2 = corners.T
    widths = np.minimum.outer(x2, x2) - np.maximum.outer(x1, x1)
    heights = np.minimum.outer(y2, y2) - np.maximum.outer(y1, y1)
    shared = widths.clip(min=0) * heights.clip(min=0)
    areas = (x2 - x1) * (y2 - y1)
    iou: Floats = shared / (np.add.outer(areas, areas) - shared)
    return iou


def _suppress(
    overlaps: NDArray[np.bool_], slots: NDArray[np.intp], class_ids: NDArray[np.intp], limit: int
) -> list[int]:
    """Greedy NMS over candidates in falling order, with sets of boxes held as integers' bits."""
    rows = np.packbits(overlaps, axis=1, bitorder="little")
    neighbours = [int.from_bytes(row, "little") for row in map(bytes, rows)]
    covered: dict[int, int] = {}
    kept = []
    for rank, (slot, class_id) in enumerate(zip(slots.tolist(), class_ids.tolist())):
        taken = covered.get(class_id, 0)
        if not taken >> slot & 1:
            covered[class_id] = taken | neighbours[slot]
            kept.append(rank)
            if len(kept) == limit:
                break
    return kept
