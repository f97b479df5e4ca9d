"""Brightened copies of dim calibration images.

Dim or hazy pictures excite a network weakly. Ranges fitted to them alone would clip in daylight.
"""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple, Sequence

import cv2
import numpy as np

from yolo_edge.media.images import read_image
from yolo_edge.media.prefetch import prefetch
from yolo_edge.runtime.frames import Frame

# Not the extremes, so that a lamp or a timestamp does not make a night scene count as bright.
PERCENTILES = (5, 95)
DAYLIGHT_LEVELS = (14, 220)  # the medians of those percentiles in 200 photographs from PASCAL VOC
DIM_SPAN = 160  # grey levels between them; about one photograph in six has fewer
MOST_GAIN = 16  # beyond this, a picture holds little but noise
SAMPLED_SIDE = 128


class Picture(NamedTuple):
    path: Path
    brightened: bool = False

    def read(self) -> Frame:
        frame = read_image(self.path)
        if not self.brightened:
            return frame
        (low, high), (black, white) = _levels(frame), DAYLIGHT_LEVELS
        gain = min((white - black) / max(high - low, 1), MOST_GAIN)
        table = ((np.arange(256) - low) * gain + black).clip(0, 255).round().astype(np.uint8)
        return np.asarray(cv2.LUT(frame, table), np.uint8)


def find_dim(images: Sequence[Path]) -> set[Path]:
    """Those with little contrast, whether they are dark, hazy or overexposed."""
    levels = prefetch(lambda path: _levels(read_image(path)), images, "Measuring exposure")
    return {path for path, (low, high) in zip(images, levels) if high - low < DIM_SPAN}


def with_copies(images: Sequence[Path], dim: set[Path]) -> list[Picture]:
    """Each image, followed by its brightened copy if it is in `dim`."""
    return [
        Picture(path, brightened)
        for path in images
        for brightened in ((False, True) if path in dim else (False,))
    ]


def _levels(frame: Frame) -> tuple[float, float]:
    step = max(min(frame.shape[:2]) // SAMPLED_SIDE, 1)
    low, high = np.percentile(frame[::step, ::step], PERCENTILES)
    return float(low), float(high)
