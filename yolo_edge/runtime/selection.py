"""Which detections a caller wants, checked once and then applied to every frame."""

from __future__ import annotations

import numbers
from dataclasses import dataclass, replace
from functools import cached_property
from types import MappingProxyType
from typing import Any, Iterable, Mapping, Sequence, Union

import numpy as np

from yolo_edge.errors import InputError
from yolo_edge.runtime.decode import Thresholds
from yolo_edge.runtime.detections import Detections
from yolo_edge.spec import MAX_CANDIDATES

Conf = Union[float, Mapping[Any, float]]  # one threshold, or one for each of some classes


@dataclass(frozen=True)
class Selection:
    conf: Conf
    iou: float
    max_detections: int | None
    classes: tuple[int, ...] | None = None
    class_confs: tuple[float, ...] = ()  # for every class, if `conf` is a mapping

    def __post_init__(self) -> None:
        for value in self.conf.values() if isinstance(self.conf, Mapping) else [self.conf]:
            fraction("conf", value)
        fraction("iou", self.iou)
        if self.max_detections is not None:
            whole_number("max_detections", self.max_detections)

    def with_conf(self, conf: Conf | None, usual: float, names: Sequence[str]) -> Selection:
        """`usual` stands in for None, and for the classes that a mapping leaves out."""
        if not isinstance(conf, Mapping):
            return replace(self, conf=usual if conf is None else conf, class_confs=())
        chosen = {n: value for key, value in conf.items() for n in class_numbers(key, names) or ()}
        each = tuple(chosen.get(number, usual) for number in range(len(names)))
        return replace(self, conf=MappingProxyType(dict(conf)), class_confs=each)

    @cached_property
    def thresholds(self) -> Thresholds:
        """With a filter, the limit waits until what it removes is gone."""
        limit = self.max_detections if self.classes is None and not self.class_confs else None
        limit = min(int(limit or MAX_CANDIDATES), MAX_CANDIDATES)
        conf = min(self.class_confs) if isinstance(self.conf, Mapping) else self.conf
        return Thresholds(float(conf), float(self.iou), limit)

    def apply(self, found: Detections) -> Detections:
        if self.classes is None and not self.class_confs:
            return found
        wanted = np.ones(len(found), bool)
        if self.classes is not None:
            wanted &= np.isin(found.class_ids, self.classes)
        if self.class_confs:
            wanted &= found.scores > np.array(self.class_confs, np.float32)[found.class_ids]
        return found[np.flatnonzero(wanted)[: self.max_detections]]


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
                f"The model has no class {wanted!r}. Its classes are 0 to {len(names) - 1}, "
                f"with names such as {', '.join(names[:24])}."
            )
        chosen |= found
    return tuple(sorted(chosen))


def number_within(name: str, value: object, least: float, most: float) -> float:
    if not isinstance(value, numbers.Real) or not least <= float(value) <= most:
        raise InputError(f"{name} is {value!r}; it must be a number from {least} to {most:,}.")
    return float(value)


def fraction(name: str, value: object) -> float:
    return number_within(name, value, 0, 1)


def whole_number(name: str, value: object, least: int = 1) -> int:
    if not isinstance(value, numbers.Integral) or int(value) < least:
        raise InputError(f"{name} is {value!r}; it must be a whole number, {least} or more.")
    return int(value)
