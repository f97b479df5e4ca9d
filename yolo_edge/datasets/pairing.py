"""Datasets with a label file for each picture and no lists: pairs and splits come from paths."""

from __future__ import annotations

import re
from collections import defaultdict
from functools import lru_cache, partial
from pathlib import Path
from typing import Callable, Hashable, Iterator, NamedTuple, Optional, Sequence

from yolo_edge.datasets.dataset import SPLIT_WORDS, WHOLE, Split, usual_name
from yolo_edge.datasets.sample import Sample
from yolo_edge.errors import Faults
from yolo_edge.progress import say
from yolo_edge.text import counted

PICTURE_FOLDERS = ("images", "jpegimages")
LABEL_FOLDERS = ("labels", "annotations")
MOST_NAMESAKES = 8  # two are enough for a message, and this keeps the work linear

ReadLabels = Callable[[Optional[Path], Path], Sample]  # the label file, if any, and its picture


class LabelFormat(NamedTuple):
    read: ReadLabels
    is_labels: Callable[[Path], bool]  # for a file with no picture, which may be a README


def no_picture(labels: Path) -> str:
    return f"{labels} holds labels, but no picture has its name. Add the picture, or remove it."


def read_labels(read: ReadLabels, labels: Path | None, image: Path, faults: Faults) -> Sample:
    """Bad labels are noted, and their picture stays, so that it is checked in the same run."""
    with faults.noting():
        return read(labels, image)
    return Sample.unlabelled(image)


def paired_splits(
    root: Path, labels: Sequence[Path], pictures: Sequence[Path], form: LabelFormat
) -> list[Split]:
    by_label, by_picture = _split_finder(root, labels), _split_finder(root, pictures)
    pictures, strays = _without_masks(root, pictures, labels)
    index = _PictureIndex(pictures, by_picture if by_label and by_picture else _undivided)
    pairs: dict[Path, Path] = {}
    problems: dict[str | None, list[str]] = defaultdict(list)
    for file in labels:
        found, own = index.pictures_for(file), problems[by_label(file.parent) if by_label else None]
        if len(found) > 1:
            own.append(f"{file} could be for {found[0]} or {found[1]}. Rename or remove one.")
        elif found and pairs.setdefault(found[0], file) != file:
            own.append(f"{pairs[found[0]]} and {file} are both for {found[0]}. Remove one.")
        elif not found and form.is_labels(file):
            own.append(no_picture(file))

    def split_of(picture: Path) -> str | None:
        if by_picture or not by_label:
            return (by_picture or _undivided)(picture.parent)
        return by_label(pairs[picture].parent) if picture in pairs else None

    names = {name for name in map(split_of, pairs) if name}
    names = names.union(name for name, found in problems.items() if name and found) or {WHOLE}
    members: dict[str | None, list[Path]] = defaultdict(list, {None: strays})
    for picture in pictures:
        members[name if (name := split_of(picture)) in names else None].append(picture)

    def read(name: str, faults: Faults) -> list[Sample]:
        faults.add(*problems[name], *problems[None])
        if strays:
            count = counted(len(strays), "picture")
            say(f"In no split, and with no labels: {count}, such as {strays[0]}.")
        return [read_labels(form.read, pairs.get(x), x, faults) for x in members[name]]

    return [Split(name, root / name, partial(read, name)) for name in sorted(names)]


def _without_masks(
    root: Path, pictures: Sequence[Path], labels: Sequence[Path]
) -> tuple[list[Path], list[Path]]:
    """Where the labelled pictures are under images/, those elsewhere are masks or previews."""
    stems, beside = {file.stem for file in labels}, {(file.parent, file.stem) for file in labels}
    inside = {
        folder
        for folder in {picture.parent for picture in pictures}
        if any(name.lower() in PICTURE_FOLDERS for name in _below(root, folder))
    }
    if not any(picture.parent in inside and picture.stem in stems for picture in pictures):
        return list(pictures), []
    inside.update(x.parent for x in pictures if (x.parent, x.stem) in beside)
    return [x for x in pictures if x.parent in inside], [
        x for x in pictures if x.parent not in inside
    ]


class _PictureIndex:
    def __init__(self, pictures: Sequence[Path], split_of: Callable[[Path], str]) -> None:
        self._split_of = split_of
        self._by_place: dict[Hashable, dict[str, list[Path]]] = {}
        for picture in pictures:
            for place in (key for keys in self._places(picture.parent) for key in keys):
                named = self._by_place.setdefault(place, {})
                for name in {picture.stem.casefold(), picture.name.casefold()}:
                    named.setdefault(name, []).append(picture)

    def pictures_for(self, labels: Path) -> list[Path]:
        """From the nearest kind of place that has any pictures, so that a lost one is noticed."""
        for keys in self._places(labels.parent):
            places = [self._by_place[key] for key in keys if key in self._by_place]
            name = labels.stem.casefold()
            found = [x for place in places for x in place.get(name, ())[:MOST_NAMESAKES]]
            if found or (places and keys[0] == labels.parent):
                return [x for x in found if labels.stem in (x.stem, x.name)] or found
            if places and labels.parent.name.lower() not in LABEL_FOLDERS:
                break
        return []

    def _places(self, folder: Path) -> Iterator[list[Hashable]]:
        """The folder itself; those whose path differs in one name; and the whole split."""
        parts, split = folder.parts, usual_name(self._split_of(folder))
        yield [folder]
        yield [
            (split, parts[:n], parts[n + 1 :]) for n in range(max(len(parts) - 4, 0), len(parts))
        ]
        yield [split]


def _below(root: Path, folder: Path) -> tuple[str, ...]:
    inside = folder.parts[: len(root.parts)] == root.parts  # not so with --images
    return folder.parts[len(root.parts) :] if inside else folder.parts[-2:]


def _undivided(_: Path) -> str:
    return WHOLE


def _split_finder(root: Path, files: Sequence[Path]) -> Callable[[Path], str] | None:
    """What gives a folder's split, if the folders of `files` are named for splits."""

    def whole_name(folder: Path) -> str | None:
        return next((x for x in _below(root, folder) if usual_name(x) in SPLIT_WORDS), None)

    def part_of_name(folder: Path) -> str | None:  # as in train_images
        words = re.findall("[a-z]+", " ".join(_below(root, folder)).lower())
        return next((word for word in reversed(words) if word in SPLIT_WORDS), None)

    folders = {file.parent for file in files}
    if any(map(whole_name, folders)):
        return lru_cache(None)(lambda folder: whole_name(folder) or WHOLE)
    if len(set(map(part_of_name, folders)) - {None}) > 1:
        return lru_cache(None)(lambda folder: part_of_name(folder) or WHOLE)
    return None
