"""Datasets as COCO's JSON, one file for each split."""

from __future__ import annotations

import math
import re
from dataclasses import replace
from functools import partial
from os.path import isfile
from pathlib import Path
from typing import Any, Sequence

import numpy as np

from yolo_edge.datasets.dataset import SPLIT_WORDS, WHOLE, Dataset, Split, usual_name
from yolo_edge.datasets.names import ordered_names
from yolo_edge.datasets.sample import Sample
from yolo_edge.errors import Faults, InputError
from yolo_edge.json_yaml import read_json

MAX_COCO_BYTES = 1 << 30
MALFORMED = (LookupError, TypeError, ValueError, AttributeError, OverflowError)
TRIED_IMAGES = 200  # to tell which folder holds them


def open_coco_files(root: Path, files: Sequence[Path], images: Path | None) -> Dataset:
    names = [_split_name(path) for path in files]
    if len(files) > 1 and names.count(WHOLE) > 1:
        first, second, *_ = (path for path, name in zip(files, names) if name == WHOLE)
        raise InputError(
            f"{root} could be read in two ways: by the COCO labels in {first}, or by those in "
            f"{second}. Name the file that you mean as the dataset."
        )
    splits = [
        Split(n, path, partial(_read_split, path, n, images)) for n, path in zip(names, files)
    ]
    return Dataset(root, f"the COCO labels in {files[0]}", splits)


def _split_name(path: Path) -> str:
    """CVAT and COCO itself put it in the file's name, and Roboflow in the folder's."""
    if found := re.fullmatch("(?:instances|person_keypoints)_(.+)", path.stem):
        return found[1]
    words = [*re.findall(r"[^\W_]+", path.stem), path.absolute().parent.name]
    return next((word for word in words if usual_name(word) in SPLIT_WORDS), WHOLE)


def _read_split(path: Path, split: str, images: Path | None, faults: Faults) -> list[Sample]:
    samples = _placed(_read_labels(path, faults), path, split, images)
    missing = {sample.image for sample in samples if not isfile(sample.image)}  # noqa: PTH113
    fix = "Add it, or name the images' folder with --images."
    if len(missing) == len(samples) > 1:
        first = str(samples[0].image)[:400]
        raise InputError(f"None of the images in {path} is there, such as {first}. {fix}")
    faults.add(
        *(f"{path} lists {str(x)[:400]}, which is not a file. {fix}" for x in sorted(missing))
    )
    return [sample for sample in samples if sample.image not in missing]


def _placed(samples: list[Sample], path: Path, split: str, images: Path | None) -> list[Sample]:
    """In the first of the usual folders that holds the most of them."""
    own = path.parent
    above = own.parent if own.name not in ("", "..") else own / ".."
    roots = [images] if images else [own, above][: 1 + own.resolve().name.lower().startswith("ann")]
    inner = ("", f"images/{split}", split, "images", "JPEGImages")
    # Label Studio may write the path that an image had on its server.
    has_unique_names = len({x.image.name for x in samples}) == len({x.image for x in samples})
    ways = [(root / folder, False) for root in roots for folder in inner]
    ways += [(root / "images", True) for root in roots if has_unique_names]
    ways += [(images, True)] if images and has_unique_names else []

    def place(way: tuple[Path, bool], sample: Sample) -> Path:
        return way[0] / (sample.image.name if way[1] else sample.image)

    tried = samples[:: len(samples) // TRIED_IMAGES + 1]
    best = max(ways, key=lambda way: sum(isfile(place(way, x)) for x in tried))  # noqa: PTH113
    return [replace(sample, image=place(best, sample)) for sample in samples]


def _read_labels(path: Path, faults: Faults) -> list[Sample]:
    """Each image's path is as the file gives it."""
    content, samples = read_json(path, MAX_COCO_BYTES), []
    try:
        categories, images = _by_id(content, "categories"), _by_id(content, "images")
        objects: dict[str, list[Any]] = {key: [] for key in images}
        for item in content["annotations"]:
            for key, known in (("image_id", images), ("category_id", categories)):
                if str(item[key]) not in known:
                    raise ValueError(f"an annotation has the unlisted {key} {item[key]!r}")
            objects[str(item["image_id"])].append(item)
        if not images:
            raise ValueError("it lists no images")
        used = {str(item["category_id"]) for item in content["annotations"]}
        names = _class_names(categories, used)
    except MALFORMED as error:
        raise InputError(_describe(path, error)) from error
    classes = tuple(names.values())
    for key, image in images.items():
        try:
            samples.append(_sample(path, image, objects[key], names, classes))
        except MALFORMED as error:
            faults.add(_describe(f"Image {key[:40]} in {path}", error))
    return samples


def _class_names(categories: dict[str, Any], used: set[str]) -> dict[str, str]:
    """Roboflow starts with a category that is only the parent of the others."""
    names = ordered_names([entry["name"] for entry in categories.values()], "`categories`")
    parents = [str(entry.get("supercategory")) for entry in categories.values()]
    # In COCO itself, "person" is a class and its own parent.
    children = set(parents[1:]) if parents[0] != names[0] else set()
    is_parent = next(iter(categories)) not in used and names[0] in children
    return dict(list(zip(categories, names))[is_parent:])


def _describe(subject: object, error: Exception) -> str:
    cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)[:200]
    return (
        f"{subject} cannot be read as COCO labels: {cause}. It needs `images`, `categories` and "
        "`annotations`, each with a `bbox` of x, y, width and height."
    )


def _by_id(content: Any, section: str) -> dict[str, Any]:
    found = {str(entry["id"]): entry for entry in content[section]}
    if len(found) < len(content[section]):
        raise ValueError(f"two of its {section} have one id")
    return found


def _sample(
    path: Path,
    image: Any,
    objects: list[Any],
    names: dict[str, str],
    classes: tuple[str, ...],
) -> Sample:
    width, height = int(image.get("width") or 0), int(image.get("height") or 0)
    flagged = [any(int(o.get(k) or 0) for k in ("iscrowd", "ignore", "difficult")) for o in objects]
    # A real crowd has a run-length mask. Converters also set the flag on VOC's difficult objects.
    masked = [isinstance(item.get("segmentation"), dict) for item in objects]
    return Sample(
        Path(image["file_name"].replace("\\", "/")),
        path,
        np.array([_corners(item["bbox"]) for item in objects], np.float64).reshape(-1, 4),
        tuple(names[str(item["category_id"])] for item in objects),
        np.array(flagged, bool),
        np.array(flagged, bool) & np.array(masked, bool),
        (width, height) if width and height else None,
        classes,
    )


def _corners(box: Any) -> tuple[float, ...]:
    values = list(map(float, box))
    if len(values) != 4 or not all(map(math.isfinite, values)) or min(values[2:]) < 0:
        raise ValueError(f"{box} is not a box")
    x, y, width, height = values
    return x, y, x + width, y + height
