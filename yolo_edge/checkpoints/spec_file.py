"""A user's spec, from a file or a mapping, as checked changes to an `Encoding`."""

from __future__ import annotations

import difflib
import math
import os
import re
import reprlib
from dataclasses import replace
from pathlib import Path
from typing import Any, Callable, Mapping

from yolo_edge.checkpoints.encoding import (
    BOX_FIELDS,
    CLASSES,
    LAYOUTS,
    SIZE_RULES,
    Encoding,
    fields_in,
)
from yolo_edge.datasets.names import ordered_names
from yolo_edge.errors import InputError
from yolo_edge.json_yaml import read_json, read_yaml, yaml_text
from yolo_edge.spec import MAX_BOXES, MAX_INPUT_SIDE, RESIZE_RULES

MAX_SPEC_BYTES = 1 << 20
ARGUMENTS = "arguments"  # for the class that --module names; no part of the encoding
NAMES = "names"


def read_spec(source: str | os.PathLike[str] | Mapping[str, Any]) -> dict[str, Any]:
    origin = "The spec" if isinstance(source, Mapping) else os.fspath(source)
    read = read_json if origin.lower().endswith(".json") else read_yaml
    content = source if isinstance(source, Mapping) else read(Path(source), MAX_SPEC_BYTES)
    if not isinstance(content, Mapping):
        raise InputError(f"{origin} is not a spec. Write a `key: value` on each line.")
    settings = {}
    for key, value in content.items():
        if key not in KEYS:
            close = difflib.get_close_matches(str(key).lower(), KEYS, n=1)
            fix = f"Did you mean `{close[0]}`?" if close else f"The keys are {', '.join(KEYS)}."
            raise InputError(f"{origin} has the unknown key {reprlib.repr(key)}. {fix}")
        parse, wanted = KEYS[key]
        try:
            settings[key] = parse(value)
        except (TypeError, ValueError, OverflowError):
            problem = f"`{key}` is {reprlib.repr(value)}; it must be {wanted}"
            raise InputError(f"{origin}: {problem}.") from None
    return settings


def encoding_keys(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if key not in (ARGUMENTS, NAMES)}


def spec_text(settings: Mapping[str, Any]) -> str:
    """What `read_spec` reads back, with a line for each key."""
    values = {**settings, "letterbox": False} if settings.get("letterbox", 0) is None else settings
    return "".join(
        f"{key}: {yaml_text(values[key])}\n" for key in KEYS if values.get(key) is not None
    )


def describe_difference(first: Encoding, second: Encoding) -> str:
    """Such as "`color: rgb` from `color: bgr`"."""
    plain = [replace(x, sigmoid=x.with_sigmoid("", False), side=None) for x in (first, second)]
    keys = [key for key in vars(first) if len({getattr(x, key) for x in plain}) > 1]
    texts = [", ".join(spec_text({k: getattr(x, k) for k in keys}).splitlines()) for x in plain]
    return re.sub(r"(\.\d{3})\d+", r"\1", f"`{texts[0]}` from `{texts[1]}`")


def _expect(condition: bool) -> None:
    if not condition:
        raise ValueError


def _one_of(*choices: str) -> tuple[Callable[[Any], str], str]:
    return lambda value: choices[choices.index(str.lower(value))], f"one of {', '.join(choices)}"


def _whole(value: Any, least: int = 1, most: int = MAX_BOXES) -> int:
    _expect(type(value) is int and least <= value <= most)
    return int(value)


def _flag(value: Any) -> bool:
    _expect(isinstance(value, bool))
    return bool(value)


def _number(value: Any, above: float = -math.inf) -> float:
    _expect(not isinstance(value, bool) and above < float(value) < math.inf)
    return float(value)


def _several(value: Any, count: int, parse: Callable[[Any], Any]) -> tuple[Any, ...]:
    """`count` values, or one that stands for them all."""
    values = value if isinstance(value, (list, tuple)) else [value] * count
    _expect(len(values) == count)
    return tuple(map(parse, values))


def _groups(value: Any) -> tuple[str, ...]:
    _expect(isinstance(value, (list, tuple)))
    groups = tuple(str.lower(group).replace(" ", "") for group in value)
    _expect(all(groups) and set(fields_in(groups)) <= {*BOX_FIELDS, CLASSES})
    return groups


def _order(value: Any) -> tuple[str, ...]:
    groups = _groups(value)
    _expect(sorted(fields_in(groups)) == sorted([*BOX_FIELDS, CLASSES]))
    return groups


def _sigmoid(value: Any) -> tuple[str, ...]:
    fields = fields_in(_groups(value))
    _expect(("x" in fields) == ("y" in fields) and ("w" in fields) == ("h" in fields))
    return _groups(value)


def _names(value: Any) -> tuple[str, ...]:
    return ordered_names(value, "")


def _arguments(value: Any) -> dict[str, Any]:
    _expect(isinstance(value, Mapping))
    return dict(value)


FLAG = _flag, "true or false"
COUNT = _whole, f"a whole number from 1 to {MAX_BOXES}"
KEYS: dict[str, tuple[Callable[[Any], Any], str]] = {
    "size": (
        lambda value: _several(value, 2, lambda side: _whole(side, 2, MAX_INPUT_SIDE)),
        f"a side, or [width, height], from 2 to {MAX_INPUT_SIDE}",
    ),
    "resize": _one_of(*RESIZE_RULES),
    "letterbox": (
        lambda value: None if value is None or value is False else _whole(value, 0, 255),
        "the padding's grey level, 0 to 255, or false to stretch",
    ),
    "upscale": FLAG,
    "color": _one_of("rgb", "bgr"),
    "divide_by": (lambda value: _number(value, 0), "a positive number, usually 255 or 1"),
    "mean": (lambda value: _several(value, 3, _number), "a number, or one for each channel"),
    "std": (
        lambda value: _several(value, 3, lambda one: _number(one, 0)),
        "a positive number, or one for each channel",
    ),
    "side": COUNT,
    "boxes": COUNT,
    "layout": _one_of(*LAYOUTS),
    "order": (_order, "a list with x, y, w, h, p and classes once each, such as [xywhp, classes]"),
    "sigmoid": (_sigmoid, "a list of any of xy, wh, p and classes, or [] for none"),
    "softmax": FLAG,
    "clamp": FLAG,
    "centres": _one_of("cell", "image"),
    "sizes": _one_of(*SIZE_RULES),
    NAMES: (_names, "a list of the classes, in the order of the outputs"),
    ARGUMENTS: (_arguments, "a mapping of the class's keyword arguments"),
}
