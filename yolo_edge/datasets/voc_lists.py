"""VOC labels with lists in ImageSets/Main: the devkit, and CVAT's and VoTT's exports."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Iterable, Sequence

from yolo_edge.datasets.dataset import SPLIT_WORDS, WHOLE, Dataset, Split
from yolo_edge.datasets.pairing import read_labels
from yolo_edge.datasets.sample import Sample
from yolo_edge.datasets.voc import read_annotation
from yolo_edge.errors import Faults, InputError
from yolo_edge.files import read_lines
from yolo_edge.media.folders import files_under
from yolo_edge.media.image_lists import images_in
from yolo_edge.progress import say
from yolo_edge.text import counted

# A list for one class, such as cat_val.txt, says after each image whether the class is in it.
CLASS_FLAG = re.compile(r"\s+(-1|0|1)$")
VOTT_LINE = re.compile(r"\.\w{3,4}\s+-?1$")


def is_listing(path: Path) -> bool:
    folders = [name.lower() for name in path.parts[-3:-1]]
    return folders == ["imagesets", "main"] and path.suffix.lower() == ".txt"


def usual_listings(root: Path) -> list[Path]:
    """Those of a year's folder, or of the devkit above it."""
    years = ("", "*/", "VOCdevkit/*/")
    found = (sorted(root.glob(f"{year}ImageSets/Main/[!.]*.[tT][xX][tT]")) for year in years)
    return next(filter(None, found), [])


def open_listings(root: Path, listings: Sequence[Path], pictures: Path | None) -> Dataset:
    plain = [path for path in listings if not _is_for_a_class(path)]
    groups: dict[tuple[Path, str], list[Path]] = defaultdict(list)
    for path in plain or listings:  # VoTT writes only the lists for each class
        ending = path.stem.rpartition("_")[2]
        name = path.stem if plain else ending if ending in SPLIT_WORDS else WHOLE
        groups[path.parent, name].append(path)
    splits = [
        Split(name, lists[0], partial(_read_split, lists, pictures))
        for (_, name), lists in groups.items()
    ]
    return Dataset(root, f"the VOC lists in {listings[0].parent}", splits)


def _is_for_a_class(listing: Path) -> bool:
    with listing.open(encoding="utf-8-sig", errors="replace") as file:
        lines = [line.strip() for line in file.readlines(4096) if line.strip()]
    if "_" in listing.stem:
        return all(map(CLASS_FLAG.search, lines))
    return bool(lines) and all(map(VOTT_LINE.search, lines))


def _read_split(lists: Sequence[Path], pictures: Path | None, faults: Faults) -> list[Sample]:
    year = lists[0].parents[2]
    pictures, annotations = pictures or _folder(year, "JPEGImages"), _folder(year, "Annotations")
    images = _by_id(images_in(pictures), pictures)
    xml_files = (path for path in files_under(annotations) if path.suffix.lower() == ".xml")
    labels = _by_id(xml_files, annotations)
    samples: dict[Path, Sample] = {}
    lines = [(listing, *line) for listing in lists for line in read_lines(listing)]
    if not lines:
        raise InputError(f"{lists[0]} is empty. List one image id a line.")
    for listing, number, line in lines:
        text = line.replace("\\", "/")
        found = _look_up(images, text) or _look_up(images, CLASS_FLAG.sub("", text))
        if len(found) != 1:
            problem = f"could be {found[0]} or {found[1]}" if found else f"is not in {pictures}"
            faults.add(
                f"{listing}, line {number}: the image {line[:200]!r} {problem}. Correct the line "
                "or the folder."
            )
        elif (image := found[0]) not in samples:
            image_id = _id_of(image, pictures)
            file = next(iter(_look_up(labels, image_id)), annotations / f"{image_id}.xml")
            sample = read_labels(read_annotation, file, image, faults)
            samples[image] = replace(sample, listing=listing)
    strays = {
        x for xs in labels.values() for x in xs if not _look_up(images, _id_of(x, annotations))
    }
    if strays and not faults:
        count = counted(len(strays), "label file")
        say(f"Not in the split, and with no picture: {count}, such as {min(strays)}.")
    return list(samples.values())


def _folder(year: Path, usual: str) -> Path:
    names = [usual.lower(), *(["images"] if usual == "JPEGImages" else [])]
    found = [path for name in names for path in sorted(year.iterdir()) if path.name.lower() == name]
    if not found:
        fix = "Name the images' folder with --images" if len(names) > 1 else "Add its XML files"
        raise InputError(f"{year} has VOC's lists, but no {usual}/ folder. {fix}.")
    return found[0]


def _id_of(path: Path, folder: Path) -> str:
    return "/".join([*path.parts[len(folder.parts) : -1], path.stem])


def _by_id(files: Iterable[Path], folder: Path) -> dict[str, list[Path]]:
    """With and without the suffix, as it is spelt and in lower case."""
    found = defaultdict(list)
    for path in files:
        name = _id_of(path, folder)
        for key in {name, name + path.suffix}:
            found[key].append(path)
            found[f"/{key.casefold()}"].append(path)
    return found


def _look_up(files: dict[str, list[Path]], name: str) -> list[Path]:
    return files.get(name) or files.get(f"/{name.casefold()}", [])
