"""What each backend's 8 bits do to a tensor, for choosing ranges and for writing the graph."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from yolo_edge.graph.layers import Floats

SIGNED_LIMIT = 127


class Grid(NamedTuple):
    """The values `step * (level - zero)` for the levels 0 to 255."""

    step: float
    zero: int

    @classmethod
    def spanning(cls, low: float, high: float) -> Grid:
        step = float(high - low) / 255
        return cls(step, round(float(-low) / step))

    def round(self, values: Floats) -> Floats:
        levels: Floats = np.rint(values * np.float32(1 / self.step))
        levels.clip(-self.zero, 255 - self.zero, out=levels)
        levels *= np.float32(self.step)
        return levels


class Rounding(NamedTuple):
    """The CPU rounds before a leaky activation and after it. TensorRT rounds only after it."""

    low: float
    high: float
    slope: float = 1.0
    signed: bool = False

    @property
    def before(self) -> Grid:
        if self.signed:
            return Grid(self.high / SIGNED_LIMIT, SIGNED_LIMIT + 1)
        return Grid.spanning(self.low, self.high)

    @property
    def after(self) -> Grid:
        """The step is divided by a whole number, so that positive values are not rounded again."""
        if not self.leaks:
            return self.before
        low = self.low * self.slope
        parts = max(int((self.high - self.low) / (self.high - low)), 1)
        return Grid.spanning(low, low + (self.high - self.low) / parts)

    @property
    def leaks(self) -> bool:
        return not self.signed and self.slope not in (0, 1)

    @property
    def limits(self) -> tuple[float, float]:
        """Where the activation's output is clipped."""
        return self.low * (self.slope if self.leaks else 1), self.high

    @property
    def variances(self) -> tuple[float, float]:
        """Of the error in the activation's output: for negative values, and for positive."""
        first, second = self.before.step**2 / 12, self.after.step**2 / 12
        return (first * self.slope**2 + second if self.leaks else first), first

    def apply(self, outputs: Floats) -> Floats:
        """The activation's `outputs`, as the backend would have them."""
        if self.leaks:
            slope = np.float32(self.slope)
            inputs = self.before.round(np.minimum(outputs, outputs / slope))
            outputs = np.maximum(inputs, inputs * slope)
        return self.after.round(outputs)
