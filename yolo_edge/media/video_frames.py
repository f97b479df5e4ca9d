"""FFmpeg's frames as upright arrays that a detector takes."""

from __future__ import annotations

import struct
from typing import Any

import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from yolo_edge.runtime.frames import Frame

PLANAR = {"yuv420p": "i420", "nv12": "nv12"}
# From FFmpeg's AVColorSpace: those that are BT.601, or say nothing. The others' numbers are also
# swscale's own.
BT601, SWSCALE_BT601, OTHER_MATRICES = (2, 5, 6), 5, (1, 4, 7, 9)
FULL_RANGE = 2  # AVCOL_RANGE_JPEG


class Converter:
    def __init__(self) -> None:
        self._reformatter = VideoReformatter()
        self._matrix: tuple[int, ...] | None = None

    def __call__(self, frame: Any) -> tuple[Frame, str]:
        """The planes as they are, if the detector would read them rightly. Otherwise BGR."""
        if self._matrix is None:
            self._matrix = _display_matrix(frame)
        is_upright, is_even = self._matrix == (1, 0, 0, 1), not (frame.width | frame.height) & 1
        is_usual = frame.colorspace in BT601 and frame.color_range != FULL_RANGE
        if frame.format.name in PLANAR and is_upright and is_even and is_usual:
            return _planes(frame), PLANAR[frame.format.name]
        matrix = frame.colorspace if frame.colorspace in OTHER_MATRICES else SWSCALE_BT601
        is_full = frame.color_range == FULL_RANGE or frame.format.name.startswith("yuvj")
        bgr = self._reformatter.reformat(
            frame,
            format="bgr24",
            src_colorspace=matrix,
            src_color_range=FULL_RANGE * is_full,
            dst_color_range=FULL_RANGE,
        )
        return _turned(bgr.to_ndarray(), self._matrix), "bgr"


def _planes(frame: Any) -> Frame:
    """With one copy, where PyAV's own would take two."""
    packed, start = np.empty(frame.width * frame.height * 3 // 2, np.uint8), 0
    for plane in frame.planes:
        width = frame.width if len(frame.planes) == 2 else plane.width
        rows = np.frombuffer(plane, np.uint8).reshape(plane.height, -1)[:, :width]
        packed[start : start + rows.size].reshape(rows.shape)[:] = rows
        start += rows.size
    return packed.reshape(-1, frame.width)


def _display_matrix(frame: Any) -> tuple[int, ...]:
    """a, b, c and d, to the nearest right angle: (x, y) is shown at (ax + cy, bx + dy)."""
    if (entry := frame.side_data.get("DISPLAYMATRIX")) is None:
        return 1, 0, 0, 1
    a, b, _, c, d = struct.unpack_from("=5i", bytes(entry))
    signs = [-1 if value < 0 else 1 for value in (a, b, c, d)]
    return (0, signs[1], signs[2], 0) if abs(b) > abs(a) else (signs[0], 0, 0, signs[3])


def _turned(bgr: Any, matrix: tuple[int, ...]) -> Any:
    a, b, c, d = matrix
    if b:
        bgr, a, d = cv2.transpose(bgr), c, b
    return bgr if a == d == 1 else cv2.flip(bgr, -1 if a == d else int(a < 0))
