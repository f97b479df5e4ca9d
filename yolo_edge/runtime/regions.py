"""The part of a frame that `roi` names."""

from __future__ import annotations

import math
from typing import Iterable

import numpy as np

from yolo_edge.errors import FrameError
from yolo_edge.runtime.frames import ColorOrder, Frame
from yolo_edge.runtime.resize import Placement

Region = Placement  # here, of the frame's own pixels


def check_region(roi: Iterable[float], width: int, height: int) -> Region:
    """Widened to whole pixels, and cut to the frame."""
    try:
        x1, y1, x2, y2 = map(float, () if isinstance(roi, (str, bytes)) else roi)
        left, top = max(math.floor(x1), 0), max(math.floor(y1), 0)
        right, bottom = min(math.ceil(x2), width), min(math.ceil(y2), height)
    except (TypeError, ValueError, OverflowError):
        raise FrameError(f"roi is {roi!r}; it must be four numbers: x1, y1, x2, y2.") from None
    if x2 <= 1 and y2 <= 1 and width > 1 and height > 1:
        raise FrameError(f"roi is {roi!r}; give it in pixels, not as fractions of the frame.")
    if right <= left or bottom <= top or x2 <= x1 or y2 <= y1:
        raise FrameError(
            f"roi is {roi!r}, which covers none of the {width}x{height} frame. Give its corners "
            "in pixels: x1, y1, x2, y2."
        )
    return Region(left, top, right - left, bottom - top)


def cut_around(frame: Frame, order: ColorOrder, region: Region) -> tuple[Frame, Region]:
    """The least frame that holds `region`, and where that is in it. YUV pixels share a colour."""
    columns = _whole_groups(region.left, region.width, 2 if order.is_yuv else 1)
    rows = _whole_groups(region.top, region.height, 2 if order.planes else 1)
    inner = region._replace(left=region.left - columns.start, top=region.top - rows.start)
    if not order.planes:
        return frame[rows, columns], inner
    height, planes = order.size_of(frame.shape)[1], order.planes
    colours = frame[height:].reshape(planes, height // 2, -1)[
        :, rows.start // 2 : rows.stop // 2, columns.start // planes : columns.stop // planes
    ]
    brightness = frame[rows, columns]
    return np.concatenate([brightness, colours.reshape(-1, brightness.shape[1])]), inner


def _whole_groups(start: int, count: int, group: int) -> slice:
    return slice(start - start % group, start + count + -(start + count) % group)
