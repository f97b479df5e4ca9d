"""One look at a device's sensors."""

from __future__ import annotations

from typing import Callable, NamedTuple, TypeVar

T = TypeVar("T")


class Reading(NamedTuple):
    """A sensor that is absent or cannot be read, as in a container, is None."""

    power_mode: str | None = None
    gpu_mhz: float | None = None
    cpu_mhz: float | None = None
    temperature_c: float | None = None
    throttled: bool | None = None
    watts: float | None = None
    gpu_memory_mb: float | None = None


def attempt(read: Callable[[], T]) -> T | None:
    try:
        return read()
    except Exception:  # drivers answer a read with any error at all
        return None
