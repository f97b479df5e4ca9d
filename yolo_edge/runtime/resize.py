"""Where a frame lands in the input, and each resize rule as a triangle filter and as a table."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from yolo_edge.spec import ModelSpec

WEIGHT_BITS = 22  # as in Pillow, so that its rule comes out the same to the bit
# The bits rounded away after the pass across and the pass down. Pillow rounds to grey levels
# twice and OpenCV once; Darknet works in floats, so 16 bits of fraction stay.
SHIFTS = {
    "pillow": (WEIGHT_BITS, WEIGHT_BITS),
    "opencv": (0, 2 * WEIGHT_BITS),
    "darknet": (0, 2 * WEIGHT_BITS - 16),
}

Rows = NDArray[np.intp]


class Placement(NamedTuple):
    """The input's pixels that the frame covers."""

    left: int
    top: int
    width: int
    height: int


def place_frame(spec: ModelSpec, width: int, height: int) -> Placement:
    if spec.letterbox is None:
        return Placement(0, 0, spec.width, spec.height)
    ratio = min(spec.width / width, spec.height / height)
    if not spec.letterbox.upscale:
        ratio = min(ratio, 1)
    width, height = max(round(width * ratio), 1), max(round(height * ratio), 1)
    return Placement((spec.width - width) // 2, (spec.height - height) // 2, width, height)


def input_to_frame(spec: ModelSpec, width: int, height: int) -> tuple[float, float, float, float]:
    """Origins, then gains: a fraction f of the input is (f - origin) * gain of the frame."""
    at = place_frame(spec, width, height)
    return (
        at.left / spec.width,
        at.top / spec.height,
        spec.width / at.width,
        spec.height / at.height,
    )


class Sampling(NamedTuple):
    """Output pixel i averages the source around `origin + i * step`, out to `radius`."""

    origin: float
    step: float
    radius: float


def sampling(rule: str, source: int, target: int) -> Sampling:
    if rule == "darknet":  # the corner pixels' centres coincide
        return Sampling(0.0, (source - 1) / max(target - 1, 1), 1.0)
    step = source / target  # the outer edges coincide
    return Sampling((step - 1) / 2, step, max(step, 1.0) if rule == "pillow" else 1.0)


@lru_cache(maxsize=32)
def tap_table(rule: str, source: int, target: int) -> NDArray[np.int32]:
    """A row per output pixel: its first and last source pixel, then their weights."""
    origin, step, radius = sampling(rule, source, target)
    centres = origin + step * np.arange(target)[:, np.newaxis]
    first = (np.floor(centres - radius) + 1).clip(0, source - 1)
    last = (np.ceil(centres + radius) - 1).clip(0, source - 1)
    taps = first + np.arange((last - first).max() + 1)
    weights = (1 - np.abs(taps - centres) / radius) * (taps <= last)
    weights /= weights.sum(axis=1, keepdims=True)  # which also gives each rule's border
    return np.hstack([first, last, weights * 2**WEIGHT_BITS + 0.5]).astype(np.int32)


@lru_cache(maxsize=32)
def rows_read(rule: str, source: int, target: int) -> Rows:
    """The source rows that the rule gives any weight. Only Pillow's always reads them all."""
    first, last = tap_table(rule, source, target)[:, :2].T
    depth = np.bincount(first, minlength=source + 1) - np.bincount(last + 1, minlength=source + 1)
    return np.flatnonzero(depth.cumsum())


def largest_table_bytes(most_source: int, target: int) -> int:
    return 4 * (2 * most_source + 6 * target)
