"""Datasets in the PASCAL VOC layout."""

from __future__ import annotations

import math
from dataclasses import replace
from pathlib import Path
from typing import Sequence
from xml.etree import ElementTree

import numpy as np

from yolo_edge.datasets.sample import Sample
from yolo_edge.errors import InputError, MissingSplitError
from yolo_edge.files import read_lines
from yolo_edge.media.images import images_in

CORNERS = ("xmin", "ymin", "xmax", "ymax")
MAX_ANNOTATION_BYTES = 16 << 20


def read_voc(root: Path, splits: Sequence[str], pictures: Path | None = None) -> list[Sample]:
    """`root` is a year's folder, or the devkit's above it."""
    listing = _find_listing(root, splits)
    folder = listing.parents[2]
    pictures = pictures or folder / "JPEGImages"
    images = {p.relative_to(pictures).with_suffix("").as_posix(): p for p in images_in(pictures)}
    samples = {}
    for number, image_id in read_lines(listing):
        if image_id not in images:
            raise InputError(
                f"{listing}, line {number}: there is no image {image_id[:200]!r} in {pictures}. "
                "Add it, or correct the line."
            )
        labels = folder / "Annotations" / f"{image_id}.xml"
        samples[image_id] = replace(read_annotation(labels, images[image_id]), listing=listing)
    if not samples:
        raise InputError(f"{listing} is empty. List one image id a line.")
    return list(samples.values())


def read_annotation(path: Path, image: Path) -> Sample:
    try:
        if path.stat().st_size > MAX_ANNOTATION_BYTES:
            raise ValueError(f"it is over {MAX_ANNOTATION_BYTES >> 20} MB")
        root = ElementTree.parse(path).getroot()
        if root.tag.lower() != "annotation":
            raise ValueError(f"its root is <{root.tag}>, not <annotation>")
        for element in root.iter():
            element.tag = element.tag.lower()
        objects = root.findall("object")
        width, height = (int(_number(root, f"size/{side}", "0")) for side in ("width", "height"))
        return Sample(
            image,
            path,
            np.array([_box(item) for item in objects], np.float64).reshape(-1, 4),
            tuple(_text(item, "name") for item in objects),
            np.array([_number(item, "difficult", "0") != 0 for item in objects], bool),
            np.zeros(len(objects), bool),
            (width, height) if width and height else None,
        )
    except (OSError, ValueError, LookupError, ElementTree.ParseError) as error:
        raise InputError(
            f"{path} cannot be read as VOC labels: {error}. Correct it, or take it off the split."
        ) from error


def write_annotation(path: Path, names: Sequence[str], boxes: Sequence[Sequence[float]]) -> None:
    root = ElementTree.Element("annotation")
    for name, box in zip(names, boxes):
        item = ElementTree.SubElement(root, "object")
        ElementTree.SubElement(item, "name").text = name
        corners = ElementTree.SubElement(item, "bndbox")
        for corner, value in zip(CORNERS, box):
            ElementTree.SubElement(corners, corner).text = str(round(value))
    ElementTree.ElementTree(root).write(path, encoding="utf-8")


def _find_listing(root: Path, splits: Sequence[str]) -> Path:
    years = ("", "*/", "VOCdevkit/*/")
    listings = next(filter(None, (sorted(root.glob(f"{y}ImageSets/Main/*")) for y in years)), [])
    if not listings:
        raise InputError(
            f"{root} is not a VOC folder. Name the one that holds Annotations/, JPEGImages/ "
            "and ImageSets/Main/, or give unlabelled images with --images."
        )
    for split in splits:
        found = [path for path in listings if path.name.casefold() == f"{split}.txt".casefold()]
        if len(found) > 1:
            raise InputError(
                f"Both {found[0]} and {found[1]} could be meant. Name one year's folder."
            )
        if found:
            return found[0]
    # VOC also has a list for each class, such as cat_val.txt.
    known = {path.stem for path in listings}
    raise MissingSplitError(root, splits[0], {name for name in known if "_" not in name} or known)


def _box(item: ElementTree.Element) -> list[float]:
    box = [_number(item, f"bndbox/{corner}") for corner in CORNERS]
    if box[2] < box[0] or box[3] < box[1]:
        raise ValueError(f"the box {box} ends before it starts")
    return box


def _text(parent: ElementTree.Element, path: str, default: str = "") -> str:
    text = parent.findtext(path, "").strip() or default
    if not text:
        raise ValueError(f"an <{parent.tag}> has no {path}")
    return text


def _number(parent: ElementTree.Element, path: str, default: str = "") -> float:
    value = float(_text(parent, path, default))
    if not math.isfinite(value):
        raise ValueError(f"{path} is {value}")
    return value
