"""Candidate ranges and channel scales for one tensor, each best for some cost of clipping.

They have the least squared error in the next layer's output. Only a trial shows how clipping, which
lowers the strongest responses, weighs against rounding, which blurs the weakest.
"""

from __future__ import annotations

from operator import itemgetter
from typing import Iterator, NamedTuple

import numpy as np

from yolo_edge.graph.layers import Floats
from yolo_edge.quantize.rounding import Rounding
from yolo_edge.quantize.sites import TENSORRT, Site
from yolo_edge.quantize.spread import Doubles, Spread

CLIPPING_COSTS = (2, 0.5, 8, 64)  # the first is the default
# The range's depth over its height. With a leak of 0.1, the last four just reach a finer step.
DEPTHS = (0, 0.1, 0.3, 0.6, 1, 1.26, 2.9, 5.1, 8.1)
# 1 lets each channel fill the range; less shares that burden with the next layer's weights.
EVENNESS = (0.5, 0.75, 1)
# A channel that calibration never saw fire may yet fire on the robot: do not amplify it freely.
FLOOR = 1 / 16
HEIGHTS = 2 ** np.arange(-5, 1, 1 / 8)[:, np.newaxis]  # as fractions of one that clips nothing
WEIGHT_STEPS = 100  # about what either backend has on each side of zero
SAMPLED_OUTPUTS = 64
KERNEL_SHARE = 0.25  # of a kernel's rounding error that is left once it keeps its sum
NEARLY_AS_GOOD = 1.25


class Choice(NamedTuple):
    rounding: Rounding
    divisors: Floats  # for each channel, before it is rounded

    def apply(self, values: Floats, clip_only: bool = False) -> Floats:
        divisors = self.divisors[:, np.newaxis]
        rows = values.reshape(len(divisors), -1) / divisors
        rows = rows.clip(*self.rounding.limits) if clip_only else self.rounding.apply(rows)
        rows *= divisors
        return rows.reshape(values.shape)


def candidates(site: Site, spread: Spread, backend: str) -> list[Choice]:
    shapes = [Rounding(-depth, 1, site.slope) for depth in (DEPTHS if site.slope else [0])]
    if backend == TENSORRT:
        shapes = [Rounding(-1, 1, signed=True)]
    search = _Search(site, spread)
    found: dict[tuple[Rounding, bytes], Choice] = {}
    for cost in CLIPPING_COSTS:
        options = [min(search.options(shape, cost), key=itemgetter(0)) for shape in shapes]
        options.sort(key=itemgetter(0))
        for error, choice in options:
            if error <= NEARLY_AS_GOOD * options[0][0]:
                found.setdefault((choice.rounding, choice.divisors.tobytes()), choice)
    return list(found.values())


class _Search:
    def __init__(self, site: Site, spread: Spread) -> None:
        self._spread = spread
        weight = site.pair[1].weight if site.pair else np.ones((1, 1), np.float32)
        share = KERNEL_SHARE if weight[0, 0].size > 1 else 1
        weight = weight.reshape(len(weight), site.channels, -1)
        self._gains = _floored(np.sqrt(np.einsum("oct,oct->c", weight, weight), dtype=float))
        self._weight_peaks = np.abs(weight[:: -(-len(weight) // SAMPLED_OUTPUTS)]).max(axis=2)
        self._weights_per_channel = share * weight[:, 0].size

    def options(self, shape: Rounding, cost: float) -> Iterator[tuple[float, Choice]]:
        """Errors and choices, for a range of the shape of `shape`, whose top is 1."""
        low, _ = shape.limits
        below, above = self._spread.peaks
        whole = np.maximum(above, below / -low if low else 0)
        alone = _floored(whole * HEIGHTS[self._errors(shape, cost, whole * HEIGHTS).argmin(0), 0])
        for evenness in EVENNESS if len(alone) > 1 else [1]:
            divisors = alone**evenness / self._gains ** (1 - evenness)
            divisors /= np.median(divisors)
            heights = HEIGHTS * (whole / divisors).max()
            errors = self._errors(shape, cost, heights * divisors) @ self._gains**2
            height = float(heights[errors.argmin(), 0])
            rounding = shape._replace(low=shape.low * height, high=height)
            error = errors.min() + self._weight_error(divisors)
            yield error, Choice(rounding, divisors.astype(np.float32))

    def _errors(self, shape: Rounding, cost: float, heights: Doubles) -> Doubles:
        spread = self._spread
        clipping = spread.clipping(0, -shape.limits[0] * heights) + spread.clipping(1, heights)
        errors: Doubles = cost * clipping + np.dot(shape.variances, spread.shares) * heights**2
        return errors

    def _weight_error(self, divisors: Doubles) -> float:
        steps = (self._weight_peaks * divisors).max(axis=1) / WEIGHT_STEPS
        signal = (self._spread.variances / divisors**2).sum()
        return float(np.mean(steps**2) / 12 * self._weights_per_channel * signal)


def _floored(values: Doubles) -> Doubles:
    return np.maximum(values, float(values.mean()) * FLOOR or 1.0)
