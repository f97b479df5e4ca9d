"""Candidate ranges and equalisation scales for one tensor, found from its histograms.

A candidate minimises the mean squared error that quantization adds to the next layer's output:

    clipping cost * clipping error + rounding error + the rounding error of that layer's weights

Clipping lowers the strongest responses, and rounding blurs the weakest. Only a trial shows which
harms the detections more, so there is a candidate for each of several clipping costs.
"""

from __future__ import annotations

from operator import itemgetter
from typing import Iterator, NamedTuple

import numpy as np

from yolo_edge.graph.layers import Floats
from yolo_edge.quantize.histograms import ChannelHistograms, Doubles
from yolo_edge.quantize.rounding import ActivationRange
from yolo_edge.quantize.tensors import QuantizedTensor

# From favouring fine steps to clipping almost nothing. The first is the default: detections rest
# on the strongest responses, so clipping counts double.
CLIPPING_COSTS = (2, 0.5, 8, 64)
# How far an unsigned range reaches below zero, as a multiple of its top. With a leak of 0.1, each
# of the last four is the least that gives the second quantizer a finer scale.
DEPTHS = (0, 0.1, 0.3, 0.6, 1, 1.26, 2.9, 5.1, 8.1)
# The strength of equalisation. At 1 every channel fills the range, and the next layer's weights
# become uneven; at 0.5, the usual choice, the two share the unevenness equally.
STRENGTHS = (0.5, 0.75, 1)
# A channel that calibration never saw fire may yet fire on the robot. So none counts as weaker
# than this share of the mean, which limits how much it is amplified.
WEAKEST_CHANNEL = 1 / 16
# The tops to try, (48, 1), as fractions of the one that clips nothing: from 1/32 to nearly 2, in
# steps of 9%. Those above 1 allow for stronger responses than calibration saw.
HEIGHTS = 2 ** np.arange(-5, 1, 1 / 8)[:, np.newaxis]
WEIGHT_LEVELS = 100  # about how many either target's weights use on each side of zero
SAMPLED_OUTPUTS = 64  # enough of the next layer's outputs to estimate its weights' mean error
KERNEL_SHARE = 0.25  # of a kernel's rounding error that is left once its taps keep their sum
NEARLY_AS_GOOD = 1.25  # the estimate is rough, so a depth within this factor gets a trial too


class Candidate(NamedTuple):
    span: ActivationRange
    divisors: Floats  # (channels,): each channel is divided by its own before it is quantized

    def apply(self, values: Floats, clip_only: bool = False) -> Floats:
        """Fake-quantize one image's tensor, and return it in its original scale."""
        divisors = self.divisors[:, np.newaxis]
        rows = values.reshape(len(divisors), -1) / divisors
        rows = rows.clip(*self.span.limits) if clip_only else self.span.apply(rows)
        rows *= divisors
        return rows.reshape(values.shape)


def candidates(
    tensor: QuantizedTensor, histograms: ChannelHistograms, signed: bool
) -> list[Candidate]:
    """The default comes first."""
    shapes = [ActivationRange(-1, 1, signed=True)]
    if not signed:
        depths = DEPTHS if tensor.slope else [0]
        shapes = [ActivationRange(-depth, 1, tensor.slope) for depth in depths]
    search = _Search(tensor, histograms)
    found: dict[tuple[ActivationRange, bytes], Candidate] = {}
    for cost in CLIPPING_COSTS:
        options = [min(search.options(shape, cost), key=itemgetter(0)) for shape in shapes]
        options.sort(key=itemgetter(0))
        for error, candidate in options:
            if error <= NEARLY_AS_GOOD * options[0][0]:
                found.setdefault((candidate.span, candidate.divisors.tobytes()), candidate)
    return list(found.values())


class _Search:
    def __init__(self, tensor: QuantizedTensor, histograms: ChannelHistograms) -> None:
        self._histograms = histograms
        weight = tensor.pair[1].weight if tensor.pair else np.ones((1, 1), np.float32)
        share = KERNEL_SHARE if weight[0, 0].size > 1 else 1
        weight = weight.reshape(len(weight), tensor.channels, -1)  # (outputs, channels, taps)
        # (channels,): how strongly an error in each reaches the next layer's output.
        self._gains = _floored(np.sqrt(np.einsum("oct,oct->c", weight, weight), dtype=float))
        sampled = weight[:: -(-len(weight) // SAMPLED_OUTPUTS)]
        self._weight_peaks = np.abs(sampled).max(axis=2)  # (sampled outputs, channels)
        self._weights_per_channel = share * weight[:, 0].size

    def options(self, shape: ActivationRange, cost: float) -> Iterator[tuple[float, Candidate]]:
        """An error and a candidate for each strength. `shape` is the range with its top at 1."""
        low, _ = shape.limits
        below, above = self._histograms.peaks
        # Both (channels,): the top that clips nothing, and the best if each had its own range.
        whole = np.maximum(above, below / -low if low else 0)
        alone = _floored(whole * HEIGHTS[self._errors(shape, cost, whole * HEIGHTS).argmin(0), 0])
        for strength in STRENGTHS if len(alone) > 1 else [1]:
            divisors = alone**strength / self._gains ** (1 - strength)
            divisors /= np.median(divisors)
            heights = HEIGHTS * (whole / divisors).max()
            errors = self._errors(shape, cost, heights * divisors) @ self._gains**2
            height = float(heights[errors.argmin(), 0])
            span = shape._replace(low=shape.low * height, high=height)
            error = errors.min() + self._weight_error(divisors)
            yield error, Candidate(span, divisors.astype(np.float32))

    def _errors(self, shape: ActivationRange, cost: float, heights: Doubles) -> Doubles:
        """The mean squared error of each channel at each top. Both are (tops, channels)."""
        counts = self._histograms
        clipping = counts.clipping(0, -shape.limits[0] * heights) + counts.clipping(1, heights)
        errors: Doubles = cost * clipping + np.dot(shape.variances, counts.shares) * heights**2
        return errors

    def _weight_error(self, divisors: Doubles) -> float:
        """Rounding to steps of size s adds noise of variance s**2 / 12 to each weight."""
        steps = (self._weight_peaks * divisors).max(axis=1) / WEIGHT_LEVELS
        signal = (self._histograms.variances / divisors**2).sum()
        return float(np.mean(steps**2) / 12 * self._weights_per_channel * signal)


def _floored(values: Doubles) -> Doubles:
    return np.maximum(values, float(values.mean()) * WEAKEST_CHANNEL or 1.0)
