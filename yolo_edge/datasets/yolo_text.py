"""Labels as YOLO's text, one file for each picture, with a file that names the classes."""

from __future__ import annotations

import re
from functools import partial
from pathlib import Path
from typing import NamedTuple, Sequence

import numpy as np

from yolo_edge.datasets.dataset import Dataset
from yolo_edge.datasets.names import read_names
from yolo_edge.datasets.pairing import LabelFormat, paired_splits
from yolo_edge.datasets.sample import OVERHANG, Sample
from yolo_edge.errors import InputError
from yolo_edge.files import read_lines

MAX_LABEL_BYTES = 16 << 20
STARTS_WITH_A_ROW = re.compile(rb"(\xef\xbb\xbf)?\s*(\Z|[\d.]+([ \t,]+[-+\d.eE]+){3})")


class RowFormat(NamedTuple):
    names: tuple[str, ...]
    has_keypoints: bool = False


def is_names_file(path: Path) -> bool:
    """LabelImg's and Label Studio's, Darknet's, or Roboflow's for Darknet."""
    return path.name.lower() == "classes.txt" or path.suffix.lower() in (".names", ".labels")


def is_text_file(path: Path) -> bool:
    return path.suffix.lower() == ".txt" and not is_names_file(path)


def is_label_file(path: Path) -> bool:
    """Unlike a README or a list of images, it is empty or starts with numbers."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return STARTS_WITH_A_ROW.match(file.read(256)) is not None


def open_text_files(
    root: Path, names_file: Path, labels: Sequence[Path], pictures: Sequence[Path]
) -> Dataset:
    form = LabelFormat(partial(read_rows, RowFormat(read_names(names_file))), is_label_file)
    reading = f"YOLO labels with the classes in {names_file}"
    return Dataset(root, reading, paired_splits(root, labels, pictures, form), (names_file,))


def read_rows(form: RowFormat, labels: Path | None, image: Path) -> Sample:
    if labels is None:
        return Sample.unlabelled(image, form.names)
    rows = []
    for number, line in read_lines(labels, MAX_LABEL_BYTES):
        try:
            rows.append(_parse_row(line, form))
        except ValueError as error:
            raise InputError(f"{labels}, line {number}: {str(error)[:200]}. Correct it.") from error
    boxes, easy = np.array([box for _, box in rows]).reshape(-1, 4), np.zeros(len(rows), bool)
    names = tuple(form.names[index] for index, _ in rows)
    return Sample(image, labels, boxes, names, easy, easy, classes=form.names, in_fractions=True)


def _parse_row(line: str, form: RowFormat) -> tuple[int, list[float]]:
    """A class, then a box's centre and size, or the points of an outline."""
    index, *values = map(float, line.split())
    has_track = len(values) == 5 and values[4].is_integer()  # CVAT's, in a video
    if form.has_keypoints or has_track:
        del values[4:]
    if len(values) < 4 or len(values) % 2:
        raise ValueError(
            f"it has {1 + len(values)} numbers, not a class, x, y, width and height"
            f"{' (keypoints need `kpt_shape` in a data.yaml)' if len(values) > 5 else ''}"
        )
    if not (index.is_integer() and 0 <= index < len(form.names)):
        raise ValueError(f"class {index:g} is not one of the {len(form.names)} that have names")
    if not all(-OVERHANG <= value <= 1 + 2 * OVERHANG for value in values):
        raise ValueError("its coordinates must be fractions of the image, 0 to 1, not pixels")
    if len(values) > 4:
        xs, ys = values[::2], values[1::2]
        return int(index), [min(xs), min(ys), max(xs), max(ys)]
    x, y, width, height = values
    if min(width, height) < 0:
        raise ValueError("its size is negative")
    return int(index), [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
