"""A dataset whose layout is known: choosing a split, and reading it with every file checked."""

from __future__ import annotations

import os
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Iterable, List, NamedTuple, Sequence

from yolo_edge.datasets.sample import Sample, files_of
from yolo_edge.errors import Faults, InputError, MissingSplitError
from yolo_edge.media.images import IMAGE_SUFFIXES, upright_size
from yolo_edge.media.prefetch import prefetch
from yolo_edge.progress import say
from yolo_edge.text import counted, listed

TRAINING_SPLITS, SCORING_SPLITS = ("train", "trainval"), ("test", "val")
WHOLE = "default"  # the one split of a dataset that is not divided, as CVAT calls it
SPLIT_WORDS = {
    **{name: name for name in (*TRAINING_SPLITS, *SCORING_SPLITS)},
    "training": "train",
    "testing": "test",
    "valid": "val",
    "validation": "val",
}

ReadSplit = Callable[[Faults], List[Sample]]


class Split(NamedTuple):
    name: str
    origin: Path  # the file or folder that defines it
    read: ReadSplit


@dataclass(frozen=True)
class Dataset:
    path: Path
    reading: str  # such as "COCO labels in a.json", for when a folder could be read in two ways
    splits: Sequence[Split]
    descriptions: Sequence[Path] = ()  # the files that it was read from, apart from each image's
    is_one_split: bool = False  # whatever name is asked for

    def find(self, name: str) -> Split | None:
        """By its very name, or else by another spelling, such as `valid` for `val`."""
        for same in (str.casefold, usual_name):
            found = [split for split in self.splits if same(split.name) == same(name)]
            if len(found) > 1:
                raise InputError(
                    f"Both {found[0].origin} and {found[1].origin} could be the split {name!r}. "
                    "Name the one that you mean as the dataset."
                )
            if found:
                return found[0]
        return None

    def choose(self, name: str | None, defaults: Sequence[str] = ()) -> Split:
        """The split of that name; or with none, the first of `defaults`, or the only one."""
        if len(self.splits) == 1 and (name is None or self.is_one_split):
            return self.splits[0]
        wanted = defaults if name is None else [name]
        for split in filter(None, map(self.find, wanted)):
            return split
        raise MissingSplitError(self.path, wanted[0], {split.name for split in self.splits})

    def read(self, split: Split) -> list[Sample]:
        with Faults() as faults:
            samples = checked(split.read(faults), faults)
        say(f"{self.path}, split {split.name}: {_summary(samples)}")
        if others := {other.name for other in self.splits} - {split.name}:
            say(f"Its other splits: {listed(others)}.")
        if left_out := _pictures_left_out(samples):
            count = counted(len(left_out), "picture")
            say(f"In the same folders, but not in this split: {count}, such as {left_out[0]}.")
        return samples

    def files(self, samples: Iterable[Sample]) -> set[Path | None]:
        """Every file that `samples` were read from, and those that define the other splits."""
        return {*files_of(samples), *self.descriptions, *(split.origin for split in self.splits)}


def usual_name(split: str) -> str:
    """`val` for Valid and val2017, and so on."""
    return SPLIT_WORDS.get(re.sub(r"[\W\d_]+$", "", split.casefold()), split.casefold())


def checked(samples: list[Sample], faults: Faults) -> list[Sample]:
    """Those whose images can be read and fit their labels, in order of file name."""

    def check(sample: Sample) -> Sample | InputError:
        try:
            return sample.fitted_to(upright_size(sample.image))
        except InputError as error:
            return error

    good = []
    for outcome in prefetch(check, samples, "Checking images"):
        if isinstance(outcome, Sample):
            good.append(outcome)
        else:
            faults.add(*outcome.args)
    return sorted(good, key=lambda sample: (sample.image.name, sample.image.parts))


def _summary(samples: Sequence[Sample]) -> str:
    objects = Counter(name for sample in samples for name in sample.names)
    classes = ", ".join(f"{name} {count}" for name, count in sorted(objects.items()))
    empty = sum(not sample.names for sample in samples)
    return (
        f"{counted(len(samples), 'image')}, {empty} with no labels; "
        f"{counted(sum(objects.values()), 'object')}{f' ({classes})' if classes else ''}."
    )


def _pictures_left_out(samples: Sequence[Sample]) -> list[Path]:
    """Those that lie beside the split's own."""
    used = {sample.image for sample in samples}
    folders = {image.parent for image in used}
    beside = (folder / n for folder in folders for n in os.listdir(folder) if n[0] != ".")  # noqa: PTH208
    return sorted(p for p in beside if p.suffix.lower() in IMAGE_SUFFIXES and p not in used)
