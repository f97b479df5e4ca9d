"""What 8 bits do to a tensor's values (fake quantization), for choosing ranges and for lowering."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from yolo_edge.graph.layers import Floats

SIGNED_LIMIT = 127


class Quantizer(NamedTuple):
    """An affine quantizer: the values `scale * (level - zero_point)`, for the levels 0 to 255."""

    scale: float
    zero_point: int

    @classmethod
    def spanning(cls, low: float, high: float) -> Quantizer:
        scale = float(high - low) / 255
        return cls(scale, round(float(-low) / scale))

    def round(self, values: Floats) -> Floats:
        levels: Floats = np.rint(values * np.float32(1 / self.scale))
        levels.clip(-self.zero_point, 255 - self.zero_point, out=levels)
        levels *= np.float32(self.scale)
        return levels


class ActivationRange(NamedTuple):
    """The range of a layer's output, and the quantizers that follow from it.

    An unsigned target (the CPU) quantizes twice: before a leaky activation, from `low` to `high`,
    and again after it. A signed one (TensorRT) quantizes only after it, symmetrically.
    """

    low: float
    high: float
    slope: float = 1.0
    signed: bool = False

    @property
    def before(self) -> Quantizer:
        if self.signed:
            return Quantizer(self.high / SIGNED_LIMIT, SIGNED_LIMIT + 1)
        return Quantizer.spanning(self.low, self.high)

    @property
    def after(self) -> Quantizer:
        """Its scale divides the first one's exactly, so positive values are not rounded twice."""
        if not self.leaks:
            return self.before
        low = self.low * self.slope
        parts = max(int((self.high - self.low) / (self.high - low)), 1)
        return Quantizer.spanning(low, low + (self.high - self.low) / parts)

    @property
    def leaks(self) -> bool:
        return not self.signed and self.slope not in (0, 1)

    @property
    def limits(self) -> tuple[float, float]:
        """Where the activation's output is clipped."""
        return self.low * (self.slope if self.leaks else 1), self.high

    @property
    def variances(self) -> tuple[float, float]:
        """Of the rounding error in the activation's output: for negative values, and positive."""
        first, second = self.before.scale**2 / 12, self.after.scale**2 / 12
        return (first * self.slope**2 + second if self.leaks else first), first

    def apply(self, outputs: Floats) -> Floats:
        """The activation's `outputs`, as the target would have them."""
        if self.leaks:
            slope = np.float32(self.slope)
            inputs = self.before.round(np.minimum(outputs, outputs / slope))
            outputs = np.maximum(inputs, inputs * slope)
        return self.after.round(outputs)
