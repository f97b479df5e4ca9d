"""Labelled images, whichever format they came in."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from yolo_edge.data.images import read_image
from yolo_edge.errors import InputError
from yolo_edge.runtime.frames import Frame


@dataclass(frozen=True)
class Sample:
    image: Path
    boxes: NDArray[np.float64]  # x1, y1, x2, y2 in pixels, as written
    names: tuple[str, ...]
    difficult: NDArray[np.bool_]
    size: tuple[int, int] | None = None  # the width and height that the labels were made for

    def read_frame(self) -> Frame:
        frame = read_image(self.image)
        height, width = frame.shape[:2]
        if self.size not in (None, (width, height)):
            raise InputError(
                f"{self.image} is {width}x{height} when upright, but its labels are for "
                f"{self.size}. Relabel it, or undo its resizing or EXIF rotation."
            )
        return frame
