"""What `detect` prints and saves for each frame."""

from __future__ import annotations

import json
from collections import Counter
from pathlib import Path
from typing import IO, Any

from yolo_edge.files import write_json
from yolo_edge.runtime.detections import Detections
from yolo_edge.runtime.frames import Frame


class DetectionLog:
    """One JSON document at the end, or whole lines as they come, which outlast an interrupt."""

    def __init__(self, path: Path | None, model: Path, as_lines: bool) -> None:
        self._path, self._model = path, model
        self._as_lines = as_lines or (path is not None and path.suffix.lower() == ".jsonl")
        self._entries: list[dict[str, Any]] = []
        self._lines: IO[str] | None = None

    def add(self, origin: dict[str, Any], frame: Frame, found: Detections) -> None:
        size = {"width": frame.shape[1], "height": frame.shape[0]}
        entry = {**origin, **size, "detections": found.to_dicts()}
        if self._path and self._as_lines:
            if self._lines is None:  # only now, so that a source which never opens loses nothing
                self._path.parent.mkdir(parents=True, exist_ok=True)
                self._lines = self._path.open("w", buffering=1, encoding="utf-8")
            self._lines.write(json.dumps(entry) + "\n")
        elif self._path:
            self._entries.append(entry)
        counts = ", ".join(f"{n} {name}" for name, n in Counter(one.name for one in found).items())
        number = f" frame {origin['frame']}" if "frame" in origin else ""
        print(f"{origin['path']}{number}: {counts or 'nothing'}", flush=True)

    def __enter__(self) -> DetectionLog:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if self._lines:
            self._lines.close()
        if self._path and not self._as_lines and not failure:
            write_json(self._path, {"model": str(self._model), "images": self._entries})
