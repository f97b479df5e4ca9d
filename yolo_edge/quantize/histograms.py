"""Histograms of a tensor's values for each channel, gathered over images without keeping any."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from yolo_edge.graph.layers import Floats

BINS = 256  # for each sign, which is about as fine as INT8 itself
# The robot will see stronger responses than calibration did, so each channel is credited with
# one value this far past its peak. That weighs most where a channel has few values.
UNSEEN = 1.5
SMALLEST_PEAK = 1e-6  # gives the bins of a dead channel a width

Doubles = NDArray[np.float64]


class ChannelPeaks:
    """The first pass. `peaks` is (2, channels): the largest negative and positive magnitudes."""

    def __init__(self, channels: int) -> None:
        self.peaks = np.full((2, channels), SMALLEST_PEAK, np.float32)

    def add(self, values: Floats) -> None:
        rows = values.reshape(self.peaks.shape[1], -1)
        self.peaks = np.maximum(self.peaks, [-rows.min(axis=1), rows.max(axis=1)])


class ChannelHistograms:
    """The second pass: (2, channels, BINS) counts of magnitudes, the negative values first."""

    def __init__(self, first_pass: ChannelPeaks) -> None:
        self.peaks = first_pass.peaks.astype(np.float64)
        self._widths = self.peaks * UNSEEN / (BINS - 1)
        self._counts = np.zeros((*self.peaks.shape, BINS))
        self._counts[:, :, -1] = 1

    def add(self, values: Floats) -> None:
        channels = self.peaks.shape[1]
        rows = values.reshape(channels, -1)
        below, above = (1 / self._widths[:, :, np.newaxis]).astype(np.float32)
        bins = np.maximum(rows, 0) * above + np.minimum(rows, 0) * below + np.float32(BINS)
        starts = 2 * BINS * np.arange(channels)[:, np.newaxis]
        flat = np.bincount((bins.astype(np.intp) + starts).ravel(), minlength=2 * BINS * channels)
        counts = flat.reshape(channels, 2, BINS)
        self._counts[0] += counts[:, 0, ::-1]
        self._counts[1] += counts[:, 1]

    @cached_property
    def shares(self) -> Doubles:
        """(2, channels): the share of the values that is negative, and the share that is not."""
        shares: Doubles = self._frequencies.sum(axis=2)
        return shares

    @cached_property
    def variances(self) -> Doubles:
        """(channels,): the variance of the values."""
        centres = (np.arange(BINS) + 0.5) * (self._widths * [[-1], [1]])[:, :, np.newaxis]
        mean, square = ((self._frequencies * centres**p).sum(axis=(0, 2)) for p in (1, 2))
        variances: Doubles = square - mean**2
        return variances

    def clipping(self, side: int, limits: Doubles) -> Doubles:
        """The mean squared error of clipping at `limits`, (..., channels). Side 0 is negative."""
        bins = np.minimum(limits / self._widths[side], BINS - 1).astype(np.intp)
        errors: Doubles = self._beyond[side, np.arange(bins.shape[-1]), bins]
        return errors

    @cached_property
    def _frequencies(self) -> Doubles:
        frequencies: Doubles = self._counts / self._counts.sum(axis=(0, 2), keepdims=True)
        return frequencies

    @cached_property
    def _beyond(self) -> Doubles:
        """(2, channels, BINS): the mean squared error of clipping at each bin."""
        excess = np.subtract.outer(np.arange(BINS), np.arange(BINS)).clip(min=0)
        in_bins: Doubles = self._frequencies @ np.square(excess, dtype=float)
        return in_bins * np.square(self._widths[..., np.newaxis])
