"""Each resize rule as a triangle filter, and as the table that the preprocessing kernel reads."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

WEIGHT_BITS = 22  # as in Pillow, so that its rule comes out the same to the bit
# The bits rounded away after the pass across and the pass down. Pillow rounds to grey levels
# twice and OpenCV once; Darknet works in floats, so 16 bits of fraction stay.
SHIFTS = {
    "pillow": (WEIGHT_BITS, WEIGHT_BITS),
    "opencv": (0, 2 * WEIGHT_BITS),
    "darknet": (0, 2 * WEIGHT_BITS - 16),
}


class Sampling(NamedTuple):
    """Output pixel i averages the source around `origin + i * step`, out to `radius`."""

    origin: float
    step: float
    radius: float


def sampling(rule: str, source: int, target: int) -> Sampling:
    if rule == "darknet":  # the corner pixels' centres coincide
        return Sampling(0.0, (source - 1) / (target - 1), 1.0)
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


def largest_table_bytes(most_source: int, target: int) -> int:
    return 4 * (2 * most_source + 6 * target)
