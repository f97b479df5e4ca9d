"""Telling which layout a dataset has, from its folder or from any description file in it."""

from __future__ import annotations

import mmap
import re
from dataclasses import replace
from pathlib import Path
from typing import Iterator, Sequence

from yolo_edge.datasets.coco import open_coco_files
from yolo_edge.datasets.darknet_data import open_data_file
from yolo_edge.datasets.dataset import Dataset, checked
from yolo_edge.datasets.names import read_names
from yolo_edge.datasets.pairing import LABEL_FOLDERS
from yolo_edge.datasets.sample import Sample
from yolo_edge.datasets.ultralytics import open_yaml
from yolo_edge.datasets.voc import is_annotation, open_xml_files
from yolo_edge.datasets.voc_lists import is_listing, open_listings, usual_listings
from yolo_edge.datasets.yolo_text import is_label_file, is_names_file, is_text_file, open_text_files
from yolo_edge.errors import Faults, InputError
from yolo_edge.media.folders import files_under
from yolo_edge.media.image_lists import images_among, images_in, list_images

# What each kind of description has in it, and other files with the same suffix do not.
MARKS = {
    ".json": (rb'"categories"\s*:', rb'"annotations"\s*:', rb'"images"\s*:'),
    ".yaml": (rb"\bnames\W?\s*:", rb"(?i)(train|val|test|default)\w*\W?\s*:"),
    ".data": (rb"(?i)names\s*=",),
}
# These count even when they are empty or cut short, so that no split is lost in silence.
USUAL_NAMES = re.compile(r"(?i).*\.coco\.json|instances_.*\.json|data\.yaml|obj\.data")
OTHER_DESCRIPTIONS = (".json", ".pbtxt", ".txt")  # such as notes.json and labelmap.txt
LAYOUTS = "VOC's XML files, YOLO's text files with a data.yaml or classes.txt, or COCO's JSON"


def read_dataset(path: Path, splits: Sequence[str], images: Path | None = None) -> list[Sample]:
    """The first of `splits` that the dataset has, or its only one, in order of file name."""
    dataset = open_dataset(path, images)
    return dataset.read(dataset.choose(None, splits))


def read_unlabelled(images: Path) -> list[Sample]:
    with Faults() as faults:
        return checked([Sample.unlabelled(path) for path in list_images(images)], faults)


def open_dataset(path: Path, images: Path | None = None) -> Dataset:
    """`images` is where the pictures are, if not in their usual place."""
    kind = _kind_of(path)
    if path.is_dir():
        return _open_folder(path, images)
    if not path.is_file():
        raise InputError(f"{path} does not exist. Name the dataset's folder.")
    if kind == ".yaml":
        return open_yaml(path, images)
    if kind == ".data":
        return open_data_file(path, images)
    if kind == ".json" and path.name.lower() != "notes.json":
        return replace(open_coco_files(path, [path], images), is_one_split=True)
    if is_listing(path.absolute()):
        whole = _open_folder(path.absolute().parents[2], images)
        return _narrowed(whole, path)
    if kind == ".xml" or (is_names_file(path) and not _has_data_file_beside(path)):
        return _open_label_files(_folder_of(path), path, images)
    if kind in OTHER_DESCRIPTIONS or is_names_file(path):
        return _narrowed(_open_folder(path.parent, images), path)
    fix = "Unpack it, and name" if kind in (".zip", ".gz", ".tar") else "Name"
    raise InputError(f"{path} is not a dataset. {fix} the folder that holds {LAYOUTS}.")


def _open_folder(root: Path, images: Path | None) -> Dataset:
    if listings := usual_listings(root):
        return open_listings(root, listings, images)
    files = files_under(root)
    readings = list(_readings(root, files, images))
    if len(readings) > 1:
        raise InputError(
            f"{root} could be read in two ways: as {readings[0].reading}, or as "
            f"{readings[1].reading}. Name the file that you mean as the dataset."
        )
    if readings:
        return readings[0]
    if rows := next((x for x in files if is_text_file(x) and is_label_file(x)), None):
        raise InputError(
            f"{root} has YOLO labels, such as {rows}, but no class names. List them in "
            f"{root / 'classes.txt'}, one on each line."
        )
    raise InputError(
        f"{root} holds no labels. Name a folder with {LAYOUTS}. To bench on unlabelled images, "
        "give them with --images."
    )


def _readings(root: Path, files: list[Path], images: Path | None) -> Iterator[Dataset]:
    described = {kind: [x for x in files if _is_description(x, kind)] for kind in MARKS}
    yield from (open_yaml(path, images) for path in described[".yaml"])
    yield from (open_data_file(path, images) for path in described[".data"])
    if described[".json"]:
        yield open_coco_files(root, described[".json"], images)
    xml_files = [path for path in files if _kind_of(path) == ".xml"]
    if listings := [path for path in files if is_listing(path)]:
        yield open_listings(root, listings, images)
    elif any(map(is_annotation, xml_files)):
        yield open_xml_files(root, xml_files, _pictures(root, files, images))
    texts = [path for path in files if is_text_file(path) and not is_listing(path)]
    if not (described[".yaml"] or described[".data"]) and any(map(is_label_file, texts)):
        # Roboflow puts a copy of the names in each split's folder.
        distinct = {read_names(path): path for path in files[::-1] if is_names_file(path)}
        for names_file in list(distinct.values())[:2]:
            yield open_text_files(root, names_file, texts, _pictures(root, files, images))


def _open_label_files(root: Path, named: Path, images: Path | None) -> Dataset:
    """Only the kind of labels that `named` is for, whatever else the folder holds."""
    files, is_xml = files_under(root), _kind_of(named) == ".xml"
    if is_xml and (listings := usual_listings(root)):
        return open_listings(root, listings, images)
    labels = [x for x in files if (_kind_of(x) == ".xml" if is_xml else is_text_file(x))]
    if not any(map(is_annotation if is_xml else is_label_file, labels)):
        return _open_folder(root, images)
    pictures = _pictures(root, files, images)
    if is_xml:
        return open_xml_files(root, labels, pictures)
    return open_text_files(root, named, labels, pictures)


def _narrowed(dataset: Dataset, named: Path) -> Dataset:
    """To one split, if `named` is its list."""
    split = dataset.find(named.stem)
    return dataset if split is None else replace(dataset, splits=[split])


def _folder_of(file: Path) -> Path:
    """A file in labels/ or in labels/train/ belongs to the folder above those."""
    folders = list(file.parents if len(file.parents) > 2 else file.absolute().parents)[:2]
    inside = [folder for folder in folders if folder.name.lower() in LABEL_FOLDERS]
    return inside[0].parent if inside else file.parent


def _pictures(root: Path, files: list[Path], images: Path | None) -> list[Path]:
    return images_among(files, root) if images is None else images_in(images)


def _has_data_file_beside(path: Path) -> bool:
    return any(_is_description(other, ".data") for other in path.parent.glob("*.[dD][aA][tT][aA]"))


def _kind_of(path: Path) -> str:
    return path.suffix.lower().replace(".yml", ".yaml")


def _is_description(path: Path, kind: str) -> bool:
    if _kind_of(path) != kind or USUAL_NAMES.fullmatch(path.name):
        return _kind_of(path) == kind
    if not path.is_file() or not path.stat().st_size:
        return False
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return all(re.search(mark, content) for mark in MARKS[kind])
