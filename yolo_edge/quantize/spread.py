"""How a tensor's values are spread, channel by channel, gathered without keeping any."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from yolo_edge.graph.layers import Floats

BINS = 256  # for each sign
# The robot will see stronger responses than calibration did, so each channel is credited with
# one value this far past its peak. That weighs most where a channel has few values.
UNSEEN = 1.5
SMALLEST_PEAK = 1e-6

Doubles = NDArray[np.float64]


class Extent:
    """The first pass. `peaks` has a row for the negative values' size, and one for the positive."""

    def __init__(self, channels: int) -> None:
        self.peaks = np.full((2, channels), SMALLEST_PEAK, np.float32)

    def add(self, values: Floats) -> None:
        rows = values.reshape(self.peaks.shape[1], -1)
        self.peaks = np.maximum(self.peaks, [-rows.min(axis=1), rows.max(axis=1)])


class Spread:
    """The second pass: a histogram for each sign and channel."""

    def __init__(self, extent: Extent) -> None:
        self.peaks = extent.peaks.astype(np.float64)
        self._widths = self.peaks * UNSEEN / (BINS - 1)
        self._counts = np.zeros((*self.peaks.shape, BINS))
        self._counts[:, :, -1] = 1

    def add(self, values: Floats) -> None:
        channels = self.peaks.shape[1]
        rows = values.reshape(channels, -1)
        below, above = (1 / self._widths[:, :, np.newaxis]).astype(np.float32)
        bins = np.maximum(rows, 0) * above + np.minimum(rows, 0) * below + np.float32(BINS)
        starts = 2 * BINS * np.arange(channels)[:, np.newaxis]
        counts = np.bincount((bins.astype(np.intp) + starts).ravel(), minlength=2 * BINS * channels)
        counts = counts.reshape(channels, 2, BINS)
        self._counts[0] += counts[:, 0, ::-1]
        self._counts[1] += counts[:, 1]

    @cached_property
    def shares(self) -> Doubles:
        """Of each channel's values that are negative, and that are not."""
        shares: Doubles = self._frequencies.sum(axis=2)
        return shares

    @cached_property
    def variances(self) -> Doubles:
        centres = (np.arange(BINS) + 0.5) * (self._widths * [[-1], [1]])[:, :, np.newaxis]
        mean, square = ((self._frequencies * centres**p).sum(axis=(0, 2)) for p in (1, 2))
        variances: Doubles = square - mean**2
        return variances

    def clipping(self, side: int, limits: Doubles) -> Doubles:
        """The mean squared error of clipping one side at `limits`, whose last axis is channels."""
        bins = np.minimum(limits / self._widths[side], BINS - 1).astype(np.intp)
        errors: Doubles = self._beyond[side, np.arange(bins.shape[-1]), bins]
        return errors

    @cached_property
    def _frequencies(self) -> Doubles:
        frequencies: Doubles = self._counts / self._counts.sum(axis=(0, 2), keepdims=True)
        return frequencies

    @cached_property
    def _beyond(self) -> Doubles:
        excess = np.subtract.outer(np.arange(BINS), np.arange(BINS)).clip(min=0)
        in_bins: Doubles = self._frequencies @ np.square(excess, dtype=float)
        return in_bins * np.square(self._widths[..., np.newaxis])
