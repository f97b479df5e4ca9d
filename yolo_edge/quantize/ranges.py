"""INT8 ranges of least squared error, from a tensor's histogram."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from yolo_edge.graph.layers import Floats

BINS = 4096
SMALLEST_PEAK = 1e-6
# Rounding errors average out; clipping always lowers the strong responses that detections rest on.
CLIPPING_WEIGHT = 8.0
FRACTIONS = np.linspace(0.02, 1, 197)  # of the extreme value, tried as limits

Doubles = NDArray[np.float64]


class Histogram:
    def __init__(self, peak: float) -> None:
        self._peak = max(peak, SMALLEST_PEAK)
        self._counts = np.zeros(BINS + 1)
        self._values = np.linspace(-self._peak, self._peak, BINS + 1)

    def add(self, values: Floats) -> None:
        bins = values.ravel() * np.float32(BINS / 2 / self._peak) + np.float32(BINS / 2 + 0.5)
        self._counts += np.bincount(bins.clip(0, BINS).astype(np.intp), minlength=BINS + 1)

    def signed_limit(self) -> Floats:
        limits = FRACTIONS * self._peak
        errors = self._clipping(np.abs(self._values), limits) + self._rounding(limits / 127)
        return np.array(limits[errors.argmin()], np.float32)

    def unsigned_range(self, negative_slope: float) -> Floats:
        """The range before an activation with this slope, judged by the error after it."""
        seen = self._values[self._counts > 0]
        highs = FRACTIONS * max(seen.max(), SMALLEST_PEAK)
        depths = FRACTIONS * max(-seen.min(), 0)
        lows = -depths / (negative_slope or 1)
        errors = (
            self._clipping(self._values, highs)[:, np.newaxis]
            + self._clipping(-self._values, depths)
            + self._rounding(np.subtract.outer(highs, lows) / 255)
        )
        high, low = np.unravel_index(errors.argmin(), errors.shape)
        return np.array([lows[low], highs[high]], np.float32)

    def _clipping(self, values: Doubles, limits: Doubles) -> Doubles:
        errors: Doubles = np.square((values - limits[:, np.newaxis]).clip(min=0)) @ self._counts
        return CLIPPING_WEIGHT * errors

    def _rounding(self, steps: Doubles) -> Doubles:
        return np.square(steps) * float(self._counts.sum() / 12)
