"""Labels as PASCAL VOC's XML, one file for each picture."""

from __future__ import annotations

import math
from contextlib import suppress
from pathlib import Path
from typing import Any, Sequence

import numpy as np
from lxml import etree

from yolo_edge.datasets.dataset import Dataset
from yolo_edge.datasets.pairing import LabelFormat, paired_splits
from yolo_edge.datasets.sample import Sample
from yolo_edge.errors import InputError

CORNERS = ("xmin", "ymin", "xmax", "ymax")
MAX_ANNOTATION_BYTES = 16 << 20
FLAG_WORDS = {"": False, "false": False, "unspecified": False, "true": True}
UNREADABLE = (OSError, ValueError, LookupError, etree.XMLSyntaxError)


def open_xml_files(root: Path, labels: Sequence[Path], pictures: Sequence[Path]) -> Dataset:
    splits = paired_splits(root, labels, pictures, LabelFormat(read_annotation, is_annotation))
    return Dataset(root, f"VOC labels such as {labels[0]}", splits)


def is_annotation(path: Path) -> bool:
    """A file that cannot be parsed counts, so that it is reported."""
    with suppress(*UNREADABLE):
        return bool(_parse(path).tag.lower() == "annotation")
    return path.is_file() and path.stat().st_size <= MAX_ANNOTATION_BYTES


def read_annotation(path: Path | None, image: Path) -> Sample:
    if path is None:
        return Sample.unlabelled(image)
    try:
        root = _parse(path)
        if root.tag.lower() != "annotation":
            raise ValueError(f"its root is <{root.tag}>, not <annotation>")
        for element in root.iter("{}*"):
            element.tag = element.tag.lower()
        objects = root.findall("object")
        width, height = (int(_number(root, f"size/{side}", "0")) for side in ("width", "height"))
        return Sample(
            image,
            path,
            np.array([_box(item) for item in objects], np.float64).reshape(-1, 4),
            tuple(_text(item, "name") for item in objects),
            np.array([_is_difficult(item) for item in objects], bool),
            np.zeros(len(objects), bool),
            (width, height) if width and height else None,
        )
    except UNREADABLE as error:
        raise InputError(
            f"{path} cannot be read as VOC labels: {error}. Correct it, or take it off the split."
        ) from error


def write_annotation(path: Path, names: Sequence[str], boxes: Sequence[Sequence[float]]) -> None:
    root = etree.Element("annotation")
    for name, box in zip(names, boxes):
        item = etree.SubElement(root, "object")
        etree.SubElement(item, "name").text = name
        corners = etree.SubElement(item, "bndbox")
        for corner, value in zip(CORNERS, box):
            etree.SubElement(corners, corner).text = str(round(value))
    path.write_bytes(etree.tostring(root, encoding="utf-8"))


def _parse(path: Path) -> Any:
    if path.stat().st_size > MAX_ANNOTATION_BYTES:
        raise ValueError(f"it is over {MAX_ANNOTATION_BYTES >> 20} MB")
    # Since version 5, lxml reads no other file or address that an entity names.
    return etree.fromstring(path.read_bytes().lstrip(), etree.XMLParser(remove_comments=True))


def _is_difficult(item: Any) -> bool:
    word = item.findtext("difficult", "").strip().lower()
    return FLAG_WORDS[word] if word in FLAG_WORDS else _number(item, "difficult") != 0


def _box(item: Any) -> list[float]:
    box = [_number(item, f"bndbox/{corner}") for corner in CORNERS]
    if box[2] < box[0] or box[3] < box[1]:
        raise ValueError(f"the box {box} ends before it starts")
    return box


def _text(parent: Any, path: str, default: str = "") -> str:
    text: str = parent.findtext(path, "").strip() or default
    if not text:
        raise ValueError(f"an <{parent.tag}> has no {path}")
    return text


def _number(parent: Any, path: str, default: str = "") -> float:
    value = float(_text(parent, path, default))
    if not math.isfinite(value):
        raise ValueError(f"{path} is {value}")
    return value
