"""Decode, threshold and per-class NMS in numpy: the twin of `cuda/kernels/decode_nms.cu`.

Both do the same float32 operations in the same order, so they agree to the bit.
"""

from __future__ import annotations

from functools import lru_cache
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
    with np.errstate(all="ignore"):  # empty boxes divide 0 by 0, and huge ones overflow
        boxes, scores = boxes_and_scores(grid, spec)
        scores = scores.ravel()
        (passed,) = (scores > np.float32(thresholds.conf)).nonzero()
        passed = passed[(-scores[passed]).argsort(kind="stable")]
        box_ids, class_ids = np.divmod(passed, spec.classes)
        # Each box once, in order of appearance. With few values, Python is faster than numpy.
        live: dict[int, int] = {}
        slots = [live.setdefault(box_id, len(live)) for box_id in box_ids.tolist()]
        corners = _corners(boxes, np.array(list(live), np.intp), spec)
        overlaps = _iou_matrix(corners) > np.float32(thresholds.iou)
        ranks = _suppress(overlaps, slots, class_ids.tolist(), thresholds.max_detections)
        origin, gain, size = _mapping(spec, width, height)
        fractions = (corners.take([slots[rank] for rank in ranks], axis=0) - origin) * gain
    kept = np.array(ranks, np.intp)
    pixels = np.minimum(np.maximum(fractions, 0), 1) * size
    return Detections(pixels, scores[passed[kept]], class_ids[kept].astype(np.int32), spec.names)


def boxes_and_scores(grids: Floats, spec: ModelSpec) -> tuple[Floats, Floats]:
    """For the N boxes of one or more grids: (N, 5) as the grid has them, and (N, C) scores."""
    cells = grids.reshape(-1, spec.grid_shape[-1])
    boxes = cells[:, : 5 * spec.boxes].reshape(-1, spec.boxes, 5)
    scores = boxes[:, :, 4:] * cells[:, np.newaxis, 5 * spec.boxes :]
    return boxes.reshape(-1, 5), scores.reshape(-1, spec.classes)


@lru_cache(maxsize=32)
def _mapping(spec: ModelSpec, width: int, height: int) -> tuple[Floats, ...]:
    mapping = np.array([*input_to_frame(spec, width, height), width, height], np.float32)
    return tuple(np.tile(mapping.reshape(3, 2), 2))


@lru_cache(maxsize=32)
def _cell_corners(side: int, boxes: int) -> Floats:
    rows, columns = np.divmod(np.arange(side * side * boxes) // boxes, side)
    return np.stack([columns, rows], axis=1).astype(np.float32)


def _corners(boxes: Floats, live: NDArray[np.intp], spec: ModelSpec) -> Floats:
    cell_corners = _cell_corners(spec.side, spec.boxes).take(live, axis=0)
    boxes = boxes.take(live, axis=0)
    centres = (boxes[:, :2] + cell_corners) / np.float32(spec.side)
    halves = np.abs(boxes[:, 2:4]) * np.float32(0.5)
    return np.concatenate([centres - halves, centres + halves], axis=1)


def _iou_matrix(corners: Floats) -> Floats:
    starts, ends = corners.T.copy().reshape(2, 2, 1, -1)
    sides = np.minimum(ends, ends.swapaxes(1, 2)) - np.maximum(starts, starts.swapaxes(1, 2))
    widths, heights = np.maximum(sides, 0)
    shared, areas = widths * heights, np.multiply(*(ends - starts))
    iou: Floats = shared / (areas + areas.T - shared)
    return iou


def _suppress(
    overlaps: NDArray[np.bool_], slots: list[int], class_ids: list[int], limit: int
) -> list[int]:
    """Greedy NMS over candidates in falling order, with sets of boxes held as integers' bits."""
    rows = np.packbits(overlaps, axis=1, bitorder="little")
    neighbours = [int.from_bytes(row, "little") for row in map(bytes, rows)]
    covered: dict[int, int] = {}
    kept = []
    for rank, (slot, class_id) in enumerate(zip(slots, class_ids)):
        taken = covered.get(class_id, 0)
        if not taken >> slot & 1:
            covered[class_id] = taken | neighbours[slot]
            kept.append(rank)
            if len(kept) == limit:
                break
    return kept
