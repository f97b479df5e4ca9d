"""Datasets as an Ultralytics YAML, with a text file of labels for each image."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache
from os.path import exists
from pathlib import Path
from typing import Any, Sequence

import numpy as np

from yolo_edge.datasets.names import ordered_names
from yolo_edge.datasets.sample import OVERHANG, Sample
from yolo_edge.errors import InputError, MissingSplitError
from yolo_edge.files import read_lines
from yolo_edge.json_yaml import read_yaml
from yolo_edge.media.images import list_images, upright_size
from yolo_edge.media.prefetch import prefetch

MAX_YAML_BYTES, MAX_LABEL_BYTES = 1 << 20, 16 << 20
NOTHING: tuple[object, ...] = ("", "null", "~", [])
SETTINGS = ("path", "names", "nc", "download", "roboflow")


def read_ultralytics(path: Path, splits: Sequence[str], root: Path | None = None) -> list[Sample]:
    content = read_yaml(path, MAX_YAML_BYTES, as_text=True)  # a class may be named "no"
    if not isinstance(content, dict) or "names" not in content:
        raise InputError(f"{path} has no `names`. List the classes there, in the labels' order.")
    content = {key: value for key, value in content.items() if value not in NOTHING}
    names = ordered_names(content.get("names"), f"`names` in {path}")
    split = next((name for name in splits if name in content and name not in SETTINGS), None)
    if split is None:
        raise MissingSplitError(path, splits[0], set(content).difference(SETTINGS))
    root = root or path.parent / Path(str(content.get("path", ""))).expanduser()
    entries = content[split] if isinstance(content[split], list) else [content[split]]
    places = [_place(path, root, entry) for entry in entries]
    listings = {image: place for place in places for image in list_images(place)}
    images = list(listings)

    @lru_cache(maxsize=None)
    def label_files(folder: Path) -> dict[str, Path]:
        return {file.stem: file for file in folder.glob("*.[tT][xX][tT]")}

    labels = [label_files(_label_folder(image)).get(image.stem) for image in images]
    if not any(labels):
        raise InputError(
            f"No image in {path}'s split {split!r} has labels. They belong in files such as "
            f"{_label_folder(images[0]) / images[0].stem}.txt."
        )
    samples = [
        _sample(image, file, size, names) if file else Sample.unlabelled(image, names)
        for image, file, size in zip(images, labels, prefetch(upright_size, images, "Checking"))
    ]
    return [replace(sample, listing=listings[sample.image]) for sample in samples]


def _place(path: Path, root: Path, entry: Any) -> Path:
    text = str(entry).replace("\\", "/")
    # Roboflow writes ../train/images for a folder beside the YAML, and Ultralytics accepts it.
    places = [root / text, *([root / text[3:]] if text.startswith("../") else [])]
    for place in filter(exists, places):
        return place
    raise InputError(
        f"{path} names {str(places[0])[:400]}, which does not exist. Correct it or `path`, or "
        "name the dataset's root with --images."
    )


def _label_folder(image: Path) -> Path:
    """The last `images` in the path becomes `labels`. Without one, labels lie beside the images."""
    folder = image.absolute().parent
    for parent in (folder, *folder.parents):
        if parent.name.lower() == "images":
            return parent.with_name("labels") / folder.relative_to(parent)
    return folder


def _sample(image: Path, labels: Path, size: tuple[int, int], names: tuple[str, ...]) -> Sample:
    rows = []
    for number, line in read_lines(labels, MAX_LABEL_BYTES):
        try:
            rows.append(_parse_row(line, len(names)))
        except ValueError as error:
            raise InputError(f"{labels}, line {number}: {str(error)[:200]}. Correct it.") from error
    boxes = np.array([box for _, box in rows]).reshape(-1, 4) * (size * 2)
    easy = np.zeros(len(rows), bool)
    sample = Sample(
        image, labels, boxes, tuple(names[index] for index, _ in rows), easy, easy, classes=names
    )
    sample.check_against(size)
    return sample


def _parse_row(line: str, classes: int) -> tuple[int, list[float]]:
    """A class, then a box's centre and size, or the points of an outline."""
    index, *values = map(float, line.split())
    if len(values) < 4 or len(values) % 2:
        raise ValueError(f"it has {1 + len(values)} numbers, not a class, x, y, width and height")
    if not (index.is_integer() and 0 <= index < classes):
        raise ValueError(f"class {index:g} is not one of the {classes} in `names`")
    if not all(-OVERHANG <= value <= 1 + 2 * OVERHANG for value in values):
        raise ValueError("its coordinates must be fractions of the image, 0 to 1, not pixels")
    if len(values) > 4:
        xs, ys = values[::2], values[1::2]
        return int(index), [min(xs), min(ys), max(xs), max(ys)]
    x, y, width, height = values
    if min(width, height) < 0:
        raise ValueError("its size is negative")
    return int(index), [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
