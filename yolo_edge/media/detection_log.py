"""The JSON that `detect` writes."""

from __future__ import annotations

import json
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from yolo_edge.files import is_pipe_or_device
from yolo_edge.runtime.detections import Detections
from yolo_edge.staging import failures_naming, write_json

STDOUT = Path("-")


class DetectionLog:
    """One JSON document at the end, or whole lines as they come, which outlast an interrupt."""

    def __init__(self, path: Path | None, model: Path, as_lines: bool) -> None:
        self._path, self._model = path, model
        self._as_lines = as_lines or (path is not None and path.suffix.lower() == ".jsonl")
        self._entries: list[dict[str, Any]] = []
        self._lines: IO[bytes] | None = None

    def add(self, origin: dict[str, Any], found: Detections) -> None:
        entry = {**origin, "detections": found.to_dicts()}
        if self._path == STDOUT and self._as_lines:
            print(json.dumps(entry), flush=True)
        elif self._path and self._as_lines:
            with failures_naming(self._path):
                self._write_line(self._path, f"{json.dumps(entry)}\n".encode())
        elif self._path:
            self._entries.append(entry)

    def __enter__(self) -> DetectionLog:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if self._lines:
            self._lines.close()
        if self._path and not self._as_lines and not failure:
            document = {"model": str(self._model), "images": self._entries}
            if self._path == STDOUT:
                print(json.dumps(document, indent=2), flush=True)
            else:
                write_json(self._path, document)

    def _write_line(self, path: Path, line: bytes) -> None:
        if self._lines is None:  # only now, so that a source which never opens loses nothing
            path.parent.mkdir(parents=True, exist_ok=True)
            self._lines = path.open("ab" if is_pipe_or_device(path) else "wb", buffering=0)
        written = 0
        try:
            while written < len(line):
                written += self._lines.write(line[written:])
        except OSError:
            with suppress(OSError):  # half a line would make the rest unreadable too
                self._lines.truncate(self._lines.tell() - written)
            raise
