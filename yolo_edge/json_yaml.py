"""Users' JSON and YAML files. A repeated key is refused, since either value could be meant."""

from __future__ import annotations

import io
import json
import sys
from pathlib import Path
from typing import Any, Iterable

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from yolo_edge.errors import InputError
from yolo_edge.files import MAX_TEXT_BYTES, read_text


def read_json(path: Path, max_bytes: int = MAX_TEXT_BYTES) -> Any:
    text = read_text(path, max_bytes)
    try:
        return json.loads(text, object_pairs_hook=_unique)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON ({error}). Correct it.") from error


def read_yaml(path: Path, max_bytes: int = MAX_TEXT_BYTES, as_text: bool = False) -> Any:
    """With `as_text`, every value stays a string."""
    text = read_text(path, max_bytes)
    try:
        return YAML(typ="base" if as_text else "safe", pure=True).load(text)
    except (YAMLError, ValueError, TypeError, LookupError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}" if mark else ""
        problem = str(getattr(error, "problem", None) or error).partition("\n")[0][:200]
        raise InputError(f"{path} is not valid YAML{where} ({problem}). Correct it.") from error


def yaml_text(value: Any) -> str:
    """On one line."""
    writer, text = YAML(typ="safe", pure=True), io.StringIO()
    writer.default_flow_style, writer.width = True, sys.maxsize
    writer.dump([value], text)
    return text.getvalue().strip()[1:-1]


def _unique(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    content: dict[str, Any] = {}
    for key, value in pairs:
        if key in content:
            raise ValueError(f"the key {key[:40]!r} is repeated")
        content[key] = value
    return content
