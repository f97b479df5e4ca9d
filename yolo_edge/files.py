"""Reading users' text files, and writing outputs so that a failure loses nothing."""

from __future__ import annotations

import json
import os
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

from yolo_edge.errors import InputError

MAX_TEXT_BYTES = 64 << 20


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


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `target` if the block ends without an error.

    Files written beside the scratch path follow it, so an engine and its record move together.
    """
    check_writable(target)
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".yolo-edge-", dir=target.parent) as folder:
        yield Path(folder, target.name)
        finished = sorted(Path(folder).iterdir())
        for path in finished:
            with path.open("r+b") as file:
                os.fsync(file.fileno())  # robots lose power
        for path in finished:
            path.replace(target.parent / path.name)


def write_json(path: Path, content: object) -> None:
    with staged(path) as scratch:
        scratch.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")


def refuse_overwrite(output: Path, *inputs: Path) -> None:
    if output.exists() and any(path.exists() and output.samefile(path) for path in inputs):
        raise InputError(f"{output} is also an input, and would be lost. Choose another output.")


def check_writable(output: Path, *inputs: Path) -> None:
    """Before a long run, so that its result is not lost at the end."""
    refuse_overwrite(output, *inputs)
    if output.is_dir():
        raise InputError(f"{output} is a folder. Name the file to write.")
    existing = next(folder for folder in output.absolute().parents if folder.exists())
    if not (existing.is_dir() and os.access(existing, os.W_OK)):
        raise InputError(f"{output} cannot be written under {existing}. Choose another place.")
