"""Datasets that Darknet's obj.data describes, as CVAT also writes it."""

from __future__ import annotations

from functools import partial
from os.path import exists
from pathlib import Path

from yolo_edge.datasets.dataset import Dataset, Split
from yolo_edge.datasets.names import read_names
from yolo_edge.datasets.sample import Sample
from yolo_edge.datasets.yolo_splits import find_moved, read_places
from yolo_edge.datasets.yolo_text import RowFormat
from yolo_edge.errors import Faults, InputError
from yolo_edge.files import read_lines

MAX_DATA_BYTES = 1 << 20
SETTINGS = ("classes", "names", "labels", "backup", "eval", "results", "top", "map", "difficult")


def open_data_file(path: Path, root: Path | None = None) -> Dataset:
    options = _read_options(path)
    if "names" not in options:
        raise InputError(f"{path} has no `names`. Add a line such as: names = obj.names")
    names_file = _locate(path, options["names"])
    names = read_names(names_file)
    if options.get("classes", str(len(names))) != str(len(names)):
        raise InputError(
            f"{path} says `classes = {options['classes'][:20]}`, but {names_file} has "
            f"{len(names)} names. Correct one of them."
        )

    def read(listing: str, faults: Faults) -> list[Sample]:
        places = [_locate(path, listing)]
        return read_places(path, root or path.parent, places, RowFormat(names), faults)

    splits = [
        Split(key, path, partial(read, value))
        for key, value in options.items()
        if key not in SETTINGS and value
    ]
    return Dataset(path, f"the YOLO labels that {path} describes", splits, (path, names_file))


def _read_options(path: Path) -> dict[str, str]:
    options: dict[str, str] = {}
    for number, line in read_lines(path, MAX_DATA_BYTES):
        if line[0] in "#;":
            continue
        key, sign, value = line.partition(" #")[0].partition("=")
        key, value = key.strip().lower(), value.strip()
        if not sign or options.setdefault(key, value) != value:
            problem = f"`{key[:40]}` is given twice" if sign else "it is not `key = value`"
            raise InputError(f"{path}, line {number}: {problem}. Correct it.")
    return options


def _locate(path: Path, text: str) -> Path:
    """Darknet's paths start where it is run, which is usually above the file's own folder."""
    found = find_moved(path.parent, text) or (Path(text) if exists(text) else None)  # noqa: PTH110
    found = found or find_moved(path.absolute().parent.parent, text)
    if found is None:
        raise InputError(f"{path} names {text[:400]}, which does not exist. Correct it.")
    return found
