"""One labelled image, whichever layout it came in."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from yolo_edge.errors import InputError

OVERHANG = 0.1  # real labels pass an image's edge slightly: at most this share of its side


@dataclass(frozen=True)
class Sample:
    image: Path
    labels: Path  # the file that the rest came from
    boxes: NDArray[np.float64]  # x1, y1, x2, y2 in pixels, as written
    names: tuple[str, ...]
    difficult: NDArray[np.bool_]
    crowd: NDArray[np.bool_]  # regions of many objects, which are difficult too
    size: tuple[int, int] | None = None  # the width and height that the labels were made for
    classes: tuple[str, ...] = ()  # the dataset's own list, where it has one
    listing: Path | None = None  # the text file that puts it in its split
    in_fractions: bool = False  # YOLO's boxes, until the image's size is known

    @classmethod
    def unlabelled(cls, image: Path, classes: tuple[str, ...] = ()) -> Sample:
        flags = np.zeros(0, bool)
        return cls(image, image, np.zeros((0, 4)), (), flags, flags, classes=classes)

    def fitted_to(self, size: tuple[int, int]) -> Sample:
        """In pixels of an upright image of this size, which the labels must fit."""
        if self.in_fractions:
            return replace(self, boxes=self.boxes * (size * 2), in_fractions=False).fitted_to(size)
        if self.size not in (None, size):
            raise InputError(
                f"{self.image} is {size} when upright, but its labels are for {self.size} in "
                f"{self.labels}. Relabel it, or undo its resizing or EXIF rotation."
            )
        outside = (np.abs(self.boxes / (size * 2) - 0.5) > 0.5 + OVERHANG).any(axis=1)
        if outside.any():
            raise InputError(
                f"{self.labels}: the box {self.boxes[outside][0].round(1).tolist()} lies far "
                f"outside {self.image}, which is {size[0]}x{size[1]}. Correct or remove it."
            )
        return self


def classes_of(samples: Sequence[Sample]) -> tuple[str, ...]:
    """The dataset's own list, or else its objects' names in order. Letter case does not count."""
    if all(sample.difficult.all() for sample in samples):
        raise InputError("The split has no objects that are not difficult. Label some.")
    used = {name for sample in samples for name in sample.names}
    spellings: dict[str, str] = {}
    for name in samples[0].classes or sorted(used, key=lambda name: (name.casefold(), name)):
        spellings.setdefault(name.casefold(), name)
    return tuple(spellings.values())


def files_of(samples: Iterable[Sample]) -> set[Path | None]:
    """Every file that they were read from."""
    return {path for sample in samples for path in (sample.image, sample.labels, sample.listing)}
