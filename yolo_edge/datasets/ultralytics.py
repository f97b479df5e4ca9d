"""Datasets that an Ultralytics YAML describes, as Roboflow and CVAT also write it."""

from __future__ import annotations

from functools import partial
from os.path import exists, expanduser
from pathlib import Path

from yolo_edge.datasets.dataset import SPLIT_WORDS, Dataset, Split, usual_name
from yolo_edge.datasets.names import ordered_names
from yolo_edge.datasets.sample import Sample
from yolo_edge.datasets.yolo_splits import find_moved, read_places
from yolo_edge.datasets.yolo_text import RowFormat
from yolo_edge.errors import Faults, InputError
from yolo_edge.json_yaml import read_yaml
from yolo_edge.progress import say

MAX_YAML_BYTES = 1 << 20
NOTHING: tuple[object, ...] = ("", "null", "~", [])
SETTINGS = ("path", "names", "nc", "download", "roboflow", "kpt_shape", "flip_idx", "channels")


def open_yaml(path: Path, root: Path | None = None) -> Dataset:
    content = read_yaml(path, MAX_YAML_BYTES, as_text=True)  # a class may be named "no"
    if not isinstance(content, dict) or "names" not in content:
        raise InputError(f"{path} has no `names`. List the classes there, in the labels' order.")
    content = {str(key): value for key, value in content.items() if value not in NOTHING}
    form = RowFormat(
        ordered_names(content.get("names"), f"`names` in {path}"), "kpt_shape" in content
    )
    stated = path.parent / expanduser(str(content.get("path", "")).replace("\\", "/"))  # noqa: PTH111
    root = root or (stated if exists(stated) else path.parent)  # noqa: PTH110
    entries = {
        key: list(map(str, value if isinstance(value, list) else [value]))
        for key, value in content.items()
        if key not in SETTINGS
    }
    present = [key for key, texts in entries.items() if any(find_moved(root, x) for x in texts)]
    splits = []
    for key, texts in entries.items():
        # Roboflow names all three splits, even those that the export does not have.
        if present and key not in present and ("roboflow" in content or texts[0][:3] == "../"):
            say(f"{path} names a split {key!r} whose folder is not there.")
        elif key in present or usual_name(key) in SPLIT_WORDS:
            splits.append(Split(key, path, partial(_read_split, path, root, texts, form)))
    return Dataset(path, f"the YOLO labels that {path} describes", splits, (path,))


def _read_split(
    path: Path, root: Path, texts: list[str], form: RowFormat, faults: Faults
) -> list[Sample]:
    places = []
    for text in texts:
        if (place := find_moved(root, text)) is None:
            raise InputError(
                f"{path} names {str(root / text)[:400]}, which does not exist. Correct it or "
                "`path`, or name the dataset's root with --images."
            )
        places.append(place)
    return read_places(path, root, places, form, faults)
