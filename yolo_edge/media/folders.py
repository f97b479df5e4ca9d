"""Every file under a folder, linked folders included."""

from __future__ import annotations

import os
from pathlib import Path

from yolo_edge.errors import InputError

MOST_ENTRIES = 3_000_000


def files_under(folder: Path) -> list[Path]:
    """In order, and without the hidden ones. A broken link counts as a file."""
    files: list[Path] = []
    real, count = folder.resolve(), 0
    waiting = [(folder, frozenset(map(_identity, (real, *real.parents))))]
    while waiting:
        current, above = waiting.pop()
        with os.scandir(current) as found:
            entries = sorted((e for e in found if e.name[0] != "."), key=lambda entry: entry.name)
        if (count := count + len(entries)) > MOST_ENTRIES:
            raise InputError(f"{folder} holds over {MOST_ENTRIES:,} files. Name a folder in it.")
        for entry in entries:
            path = current / entry.name
            if not os.path.isdir(entry):  # noqa: PTH112  (false for a link that leads to itself)
                files.append(path)
            elif (identity := _identity(path)) not in above:  # a link upwards would never end
                waiting.append((path, above | {identity}))
    return sorted(files, key=lambda path: path.parts)


def _identity(folder: Path) -> tuple[int, int]:
    status = folder.stat()
    return status.st_dev, status.st_ino
