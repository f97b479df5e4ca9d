"""Class names, from a file of their own, a checkpoint, or the dialect."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Mapping

from yolo_edge.errors import InputError
from yolo_edge.files import read_lines
from yolo_edge.json_yaml import read_json, read_yaml

MAX_NAMES_BYTES = 1 << 20


def read_names(path: Path) -> tuple[str, ...]:
    suffix = path.suffix.lower()
    if suffix == ".json":
        content = read_json(path, MAX_NAMES_BYTES)
    elif suffix in (".yaml", ".yml"):
        content = read_yaml(path, MAX_NAMES_BYTES, as_text=True)  # a class may be named "no"
    else:
        content = [line for _, line in read_lines(path, MAX_NAMES_BYTES)]
        if content and content[0].startswith(("[", "{", "- ", "names:")):
            raise InputError(f"{path} looks like JSON or YAML. End its name in .json or .yaml.")
    if isinstance(content, Mapping) and isinstance(content.get("names"), (list, Mapping)):
        content = content["names"]  # as in a dataset's YAML
    return ordered_names(content, str(path))


def ordered_names(stored: Any, origin: str) -> tuple[str, ...]:
    """From a list, or a mapping of index to name or of name to index."""
    if isinstance(stored, Mapping):
        stored = _in_index_order(stored, origin)
    if not (
        isinstance(stored, (list, tuple))
        and stored
        and all(type(name) in (str, int) and str(name).strip() for name in stored)
    ):
        raise InputError(f"{origin} is not a list of class names. List one name for each class.")
    return tuple(str(name).strip() for name in stored)


def _in_index_order(mapping: Mapping[Any, Any], origin: str) -> list[Any]:
    by_key, by_value = list(mapping.items()), [(index, name) for name, index in mapping.items()]
    values_are_indices = all(type(index) is int for index, _ in by_value)
    for pairs in (by_value, by_key) if values_are_indices else (by_key, by_value):
        named = {str(index): name for index, name in pairs if type(index) in (str, int)}
        if named.keys() == set(map(str, range(len(mapping)))):
            return [named[str(index)] for index in range(len(mapping))]
    raise InputError(
        f"The {len(mapping)} names in {origin} are not numbered 0 to {len(mapping) - 1}. "
        "Number them as the network's outputs are."
    )
