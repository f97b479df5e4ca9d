"""Each resize rule as a triangle filter, which is all that the preprocessing kernel knows."""

from __future__ import annotations

from typing import NamedTuple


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
