"""What kind of source a name stands for: a video file, a camera, a URL or a pipeline."""

from __future__ import annotations

import re
from os.path import exists, isdir, isfile
from pathlib import Path
from typing import NamedTuple

from yolo_edge.media import pipelines
from yolo_edge.runtime.frames import Frame
from yolo_edge.text import without_secrets

FILE, V4L2, URL, PIPELINE, CSI = "file", "V4L2", "URL", "pipeline", "CSI"
WRITTEN_SUFFIXES = (".avi", ".mkv", ".mov", ".mp4")
TIMEOUT = 5.0  # seconds, to open and for each frame
USUAL_FPS = 30.0


class Wanted(NamedTuple):
    """What a camera is asked for."""

    size: tuple[int, int] | None = None
    fps: float | None = None
    format: str | None = None


class Grab(NamedTuple):
    """A frame as a source gives it."""

    frame: Frame
    color: str
    seconds: float  # into a recording, or else by `time.monotonic`
    is_recorded: bool
    fps: float  # as the source states it


class Stream(NamedTuple):
    address: str
    kind: str

    @classmethod
    def named(cls, source: str) -> Stream | None:
        """None for a folder, and for what does not exist. Any file may be a video."""
        # Unlike pathlib's, these tests take any text, however long.
        if isfile(source) or isdir(source):  # noqa: PTH112, PTH113
            return cls(source, FILE) if Path(source).is_file() else None
        if re.fullmatch("[0-9]{1,3}", source) or (source.startswith("/dev/") and exists(source)):  # noqa: PTH110
            return cls(source, V4L2)
        if re.match(r"[a-zA-Z][\w+.-]*://", source):
            return cls(source, CSI if source.lower().startswith("csi:") else URL)
        return cls(source, PIPELINE) if " ! " in source or "appsink" in source else None

    @property
    def path(self) -> Path | None:
        return Path(self.address) if self.kind == FILE else None

    @property
    def label(self) -> str:
        """Its name for messages and results, with nothing that could be a password."""
        if self.kind == PIPELINE:
            element = re.match(r"\s*([\w-]+)\s", self.address)
            return f"{element[1] if element else 'GStreamer'} pipeline"
        return str(self.path or without_secrets(self.address))

    @property
    def files(self) -> list[Path]:
        """Those that it reads, also by way of a URL or a pipeline."""
        if self.kind == PIPELINE:
            return pipelines.files_in(self.address)
        if self.address.lower().startswith("file://"):
            return [Path(self.address[len("file://") :])]
        return [self.path] if self.path else []

    @property
    def output_name(self) -> Path:
        name = self.path.name if self.path else "live.mkv"  # Matroska outlasts a power cut
        return Path(name if name.lower().endswith(WRITTEN_SUFFIXES) else f"{name}.mp4")


def stated_fps(fps: float | None) -> float:
    return float(fps) if fps and 0 < fps <= 1000 else USUAL_FPS
