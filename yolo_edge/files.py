"""Reading users' text files, and making sure that no output lands on an input."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Iterable, Union

from yolo_edge.errors import InputError

MAX_TEXT_BYTES = 64 << 20

PathLike = Union[str, "os.PathLike[str]"]


def optional_path(given: PathLike | None) -> Path | None:
    return None if given is None else Path(given)


def read_text(path: Path, max_bytes: int = MAX_TEXT_BYTES) -> str:
    if not path.is_file():
        raise InputError(f"{path} is not a file. Check the path.")
    if path.stat().st_size > max_bytes:
        raise InputError(f"{path} is over the limit of {max_bytes >> 20} MB. Check the path.")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Check the path, or save it so.") from error


def read_lines(path: Path, max_bytes: int = MAX_TEXT_BYTES) -> list[tuple[int, str]]:
    """The non-blank lines of a UTF-8 file, stripped, with their line numbers."""
    lines = enumerate(read_text(path, max_bytes).split("\n"), 1)
    return [(number, line.strip()) for number, line in lines if line.strip()]


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Call before the first write and before any long run. None stands for an unused option."""
    paths = [path for path in outputs if path is not None]
    places: dict[str, Path] = {}
    existing = {}
    for path in paths:
        check_writable(path)
        if is_pipe_or_device(path) and not path.is_file():
            continue
        if (place := os.path.realpath(path)) in places:
            raise InputError(
                f"Two outputs, {places[place]} and {path}, are one file. Give each its own."
            )
        places[place] = path
        existing[_identity(path)] = path
    existing.pop(None, None)
    for path in filter(None, inputs if existing else ()):
        if (output := existing.get(_identity(path))) is not None:
            alias = "" if output == path else f" ({path})"
            raise InputError(
                f"{output} is also an input{alias}, and would be lost. Choose another output."
            )


def check_writable(output: Path) -> None:
    if output.is_dir():
        raise InputError(f"{output} is a folder. Name the file to write.")
    existing = next(folder for folder in output.absolute().parents if folder.exists())
    if not (is_pipe_or_device(output) or (existing.is_dir() and os.access(existing, os.W_OK))):
        raise InputError(f"{output} cannot be written under {existing}. Choose another place.")


def is_pipe_or_device(path: Path) -> bool:
    """/dev/stdout counts even when it leads to an ordinary file."""
    in_dev = str(path.absolute().parent) in ("/dev", "/dev/fd", "/proc/self/fd")
    return path.exists() and not path.is_dir() and (in_dev or not path.is_file())


def _identity(path: Path) -> tuple[int, int] | None:
    """The same for every name of one file, hard and symbolic links included."""
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino
