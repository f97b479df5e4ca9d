"""Which detections a caller wants, checked once and then applied to every frame."""

from __future__ import annotations

import numbers
from dataclasses import dataclass
from functools import cached_property
from typing import Iterable, Sequence

import numpy as np

from yolo_edge.errors import InputError
from yolo_edge.runtime.decode import Thresholds
from yolo_edge.runtime.detections import Detections
from yolo_edge.spec import MAX_CANDIDATES


@dataclass(frozen=True)
class Selection:
    conf: float
    iou: float
    max_detections: int | None
    classes: tuple[int, ...] | None = None

    def __post_init__(self) -> None:
        for name, value in (("conf", self.conf), ("iou", self.iou)):
            if not isinstance(value, numbers.Real) or not 0 <= value <= 1:
                raise InputError(f"{name} is {value!r}; it must be a number from 0 to 1.")
        if self.max_detections is not None:
            whole_number("max_detections", self.max_detections)

    @cached_property
    def thresholds(self) -> Thresholds:
        """With a class filter, the limit waits until other classes are gone."""
        limit = self.max_detections if self.classes is None else None
        limit = min(int(limit or MAX_CANDIDATES), MAX_CANDIDATES)
        return Thresholds(float(self.conf), float(self.iou), limit)

    def apply(self, found: Detections) -> Detections:
        if self.classes is None:
            return found
        return found[np.flatnonzero(np.isin(found.class_ids, self.classes))[: self.max_detections]]


def class_numbers(
    classes: Iterable[str | int] | str | None, names: Sequence[str]
) -> tuple[int, ...] | None:
    """From names in any letter case, and indices."""
    if classes is None:
        return None
    single = isinstance(classes, str) or not isinstance(classes, Iterable)
    chosen: set[int] = set()
    for wanted in [classes] if single else classes:
        is_index = isinstance(wanted, numbers.Integral) and not isinstance(wanted, bool)
        found = {
            index
            for index, name in enumerate(names)
            if (index == wanted if is_index else name.casefold() == str(wanted).casefold())
        }
        if not found:
            raise InputError(
                f"The model has no class {wanted!r}. `classes` takes 0 to {len(names) - 1}, or "
                f"names such as {', '.join(names[:24])}."
            )
        chosen |= found
    return tuple(sorted(chosen))


def whole_number(name: str, value: object, least: int = 1) -> int:
    if not isinstance(value, numbers.Integral) or int(value) < least:
        raise InputError(f"{name} is {value!r}; it must be a whole number, {least} or more.")
    return int(value)
