"""Datasets as a COCO JSON file."""

from __future__ import annotations

import math
from os.path import isfile
from pathlib import Path
from typing import Any

import numpy as np

from yolo_edge.datasets.names import ordered_names
from yolo_edge.datasets.sample import Sample
from yolo_edge.errors import InputError
from yolo_edge.json_yaml import read_json

MAX_COCO_BYTES = 1 << 30


def read_coco(path: Path, folder: Path | None = None) -> list[Sample]:
    content = read_json(path, MAX_COCO_BYTES)
    try:
        categories = _by_id(content, "categories")
        classes = ordered_names([entry["name"] for entry in categories.values()], "`categories`")
        names = dict(zip(categories, classes))
        images = _by_id(content, "images")
        objects: dict[str, list[Any]] = {key: [] for key in images}
        for item in content["annotations"]:
            for key, known in (("image_id", images), ("category_id", names)):
                if str(item[key]) not in known:
                    raise ValueError(f"an annotation has the unlisted {key} {item[key]!r}")
            objects[str(item["image_id"])].append(item)
        if not images:
            raise ValueError("it lists no images")
        samples = [
            _sample(path, folder or path.parent, image, objects[key], names, classes)
            for key, image in images.items()
        ]
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)[:200]
        raise InputError(
            f"{path} cannot be read as COCO labels: {cause}. It needs `images`, `categories` and "
            "`annotations`, each with a `bbox` of x, y, width and height."
        ) from error
    for sample in samples:
        if not isfile(sample.image):  # noqa: PTH113  (takes any text, however long)
            raise InputError(
                f"{path} lists {str(sample.image)[:400]}, which is not a file. Add it, or name "
                "the images' folder with --images."
            )
    return samples


def _by_id(content: Any, section: str) -> dict[str, Any]:
    found = {str(entry["id"]): entry for entry in content[section]}
    if len(found) < len(content[section]):
        raise ValueError(f"two of its {section} have one id")
    return found


def _sample(
    path: Path,
    folder: Path,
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
        folder / image["file_name"].replace("\\", "/"),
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
