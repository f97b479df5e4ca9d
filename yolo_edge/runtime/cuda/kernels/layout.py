"""The memory and launch shapes that Python and the kernels agree on."""

from __future__ import annotations

import struct
from typing import NamedTuple

import numpy as np

from yolo_edge.errors import InferenceError
from yolo_edge.runtime.decode import NOT_FINITE, Thresholds
from yolo_edge.runtime.detections import Detections
from yolo_edge.runtime.frames import MAX_FRAME_SIDE, ColorOrder, Frame
from yolo_edge.runtime.resize import (
    SHIFTS,
    WEIGHT_BITS,
    input_to_frame,
    largest_table_bytes,
    place_frame,
    tap_table,
)
from yolo_edge.spec import ModelSpec

PARAMS = struct.Struct("<Q 4i 4i 4i 4i 4f i 3f i 4x")  # FrameParams in params.h
TILE_WIDTH, TILE_HEIGHT = 64, 16
PREPROCESS_THREADS = 512
DECODE_THREADS = 1024
RESULTS_HEADER_BYTES = 16


class FrameDescription(NamedTuple):
    """All that the kernels are told about a frame."""

    address: int
    width: int
    height: int
    pitch: int  # bytes from one row to the next
    order: ColorOrder
    thresholds: Thresholds


def pack_params(spec: ModelSpec, frame: FrameDescription) -> bytes:
    address, width, height, pitch, order, thresholds = frame
    placement = place_frame(spec, width, height)
    columns = tap_table(spec.resize, width, placement.width)
    rows = tap_table(spec.resize, height, placement.height)
    shifts = SHIFTS[spec.resize]
    grey_level = 1 << (2 * WEIGHT_BITS - sum(shifts))
    fill = spec.letterbox.fill if spec.letterbox else 0
    header = PARAMS.pack(
        *(address, width, height, pitch, order.channels, *order.offsets, order.is_yuv),
        *(
            columns.shape[1],
            rows.shape[1],
            *shifts,
            *placement,
            *input_to_frame(spec, width, height),
        ),
        *(fill * grey_level, 1 / (255 * grey_level), *thresholds),
    )
    return header + columns.tobytes() + rows.tobytes()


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
