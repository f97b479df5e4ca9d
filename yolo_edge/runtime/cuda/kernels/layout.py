"""The memory and launch shapes of preprocess.cu and decode_nms.cu."""

from __future__ import annotations

import struct
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from yolo_edge.artifact.ends import Stem
from yolo_edge.errors import InferenceError
from yolo_edge.runtime.decode import NOT_FINITE, Thresholds
from yolo_edge.runtime.detections import Detections
from yolo_edge.runtime.frames import MAX_FRAME_SIDE, ColorOrder, Frame
from yolo_edge.runtime.regions import Region
from yolo_edge.runtime.resize import (
    SHIFTS,
    WEIGHT_BITS,
    Rows,
    input_to_frame,
    largest_table_bytes,
    place_frame,
    rows_read,
    tap_table,
)
from yolo_edge.spec import ModelSpec

PARAMS = struct.Struct("<Q 4i 4i 2i 2I i 4i 4f i 3f i 3i 4x")  # FrameParams in params.h
TILE_WIDTH, TILE_HEIGHT = 64, 16
PREPROCESS_THREADS = 256
DECODE_THREADS = 1024
RESULTS_HEADER_BYTES = 16
# The pass down keeps the high 32 bits of each product. With the weights shifted up by these, that
# leaves WEIGHT_BITS of fraction, and loses nothing of a whole grey level's product.
COLUMN_SHIFT, ROW_SHIFT = 1, 9
FEW_TAPS = 3


class FrameDescription(NamedTuple):
    """All that the kernels are told about a frame."""

    address: int
    width: int
    height: int
    pitch: int  # bytes from one row to the next
    order: ColorOrder
    thresholds: Thresholds
    thinned: bool = False  # whether its memory holds only `rows_worth_thinning_to`
    region: Region | None = None


class ImageFormat(NamedTuple):
    """The last arguments of the preprocessing kernel. By default it writes FP32 planes."""

    border: int = -1
    red_offset: float = 0.0
    green_offset: float = 0.0
    blue_offset: float = 0.0


def image_format(stem: Stem | None) -> ImageFormat:
    if stem is None:
        return ImageFormat()
    return ImageFormat(stem.layers[0].padding, *stem.offsets.tolist())


@lru_cache(maxsize=32)
def rows_worth_thinning_to(spec: ModelSpec, width: int, height: int) -> Rows | None:
    """The rows that the kernel reads, if that is at most half: whole frames copy more quickly."""
    rows = rows_read(spec.resize, height, place_frame(spec, width, height).height)
    return rows if 2 * len(rows) <= height else None


def pack_params(spec: ModelSpec, frame: FrameDescription) -> bytes:
    address, *whole, pitch, order, thresholds, thinned, region = frame
    left, top, width, height = region or (0, 0, frame.width, frame.height)
    placement = place_frame(spec, width, height)
    columns = _for_kernel(tap_table(spec.resize, width, placement.width), COLUMN_SHIFT)
    rows = _for_kernel(tap_table(spec.resize, height, placement.height), ROW_SHIFT)
    if thinned:
        rows[:, :2] = rows_read(spec.resize, height, placement.height).searchsorted(rows[:, :2])
    columns[:, :2] += left
    rows[:, :2] += top
    across_shift, down_shift = SHIFTS[spec.resize]
    row_step = 1 << across_shift + COLUMN_SHIFT
    image_shift = across_shift + down_shift - WEIGHT_BITS
    grey_level = 1 << WEIGHT_BITS - image_shift
    fill = spec.letterbox.fill if spec.letterbox else 0
    header = PARAMS.pack(
        *(address, width, height, pitch, order.channels, *order.offsets, order.is_yuv),
        *(columns.shape[1], rows.shape[1], row_step // 2, 2**32 - row_step, image_shift),
        *(*placement, *input_to_frame(spec, width, height)),
        *(fill * grey_level, 1 / (255 * grey_level), *thresholds),
        *(order.planes, *whole),
    )
    return header + columns.tobytes() + rows.tobytes()


def _for_kernel(table: NDArray[np.int32], shift: int) -> NDArray[np.uint32]:
    padded = np.pad(table, ((0, 0), (0, max(2 + FEW_TAPS - table.shape[1], 0)))).astype(np.uint32)
    padded[:, 2:] <<= shift
    return padded


def largest_params_bytes(spec: ModelSpec) -> int:
    tables = (largest_table_bytes(MAX_FRAME_SIDE, side) for side in (spec.width, spec.height))
    return PARAMS.size + sum(tables)


def preprocess_blocks(spec: ModelSpec) -> tuple[int, int]:
    return -(-spec.width // TILE_WIDTH), -(-spec.height // TILE_HEIGHT)


def scratch_bytes(spec: ModelSpec) -> int:
    """The size of `Workspace` in decode_nms.cu."""
    keys = 1 << (spec.candidate_count - 1).bit_length()
    set_words = (1 + spec.box_count + 2 * spec.classes) * -(-spec.box_count // 32)
    return 28 * spec.box_count + 8 * keys + 4 * set_words


def results_bytes(spec: ModelSpec) -> int:
    return RESULTS_HEADER_BYTES + 24 * spec.candidate_count


class Results:
    """A view of what `write_results` in decode_nms.cu leaves in `memory`."""

    def __init__(self, memory: Frame, spec: ModelSpec) -> None:
        starts = [RESULTS_HEADER_BYTES + size * spec.candidate_count for size in (0, 16, 20)]
        header, boxes, scores, class_ids = np.split(memory, starts)
        self._names = spec.names
        self._header = header.view(np.int32)
        self._boxes = boxes.view(np.float32).reshape(-1, 4)
        self._scores = scores.view(np.float32)
        self._class_ids = class_ids.view(np.int32)

    def copy_out(self) -> Detections:
        count = self._header.item(0)
        if count < 0:
            raise InferenceError(NOT_FINITE)
        return Detections(
            self._boxes[:count].copy(),
            self._scores[:count].copy(),
            self._class_ids[:count].copy(),
            self._names,
        )
