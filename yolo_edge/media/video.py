"""Videos and live sources through OpenCV. A file gives every frame; a live source, its newest."""

from __future__ import annotations

import os
import re
import threading
import time
from contextlib import suppress
from os.path import exists, isdir, isfile
from pathlib import Path
from queue import Empty, Full, Queue
from typing import Any, Iterator, NamedTuple

import cv2

from yolo_edge.errors import InputError, SetupError
from yolo_edge.progress import say
from yolo_edge.runtime.frames import Frame
from yolo_edge.text import escape_credentials, without_secrets

WRITTEN_SUFFIXES = (".avi", ".mkv", ".mov", ".mp4")
SUFFIXES = (*WRITTEN_SUFFIXES, ".h264", ".h265", ".m4v", ".mjpeg", ".mpeg", ".mpg", ".ts", ".webm")
PATIENCE = 5.0  # seconds, to open and for each frame
REOPENINGS = 3
USUAL_FPS = 30.0
URL = re.compile(r"[a-zA-Z][\w+.-]*://")
PIPELINE_FILE = re.compile(
    r"""location\s*=\s*(?:"([^"]*)"|'([^']*)'|(\S+))|uri\s*=\W*file://([^\s"']+)"""
)

# Their messages would repeat a camera's password.
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")


class Stream(NamedTuple):
    address: str | int
    api: int
    path: Path | None = None  # of a video file

    @classmethod
    def named(cls, source: str) -> Stream | None:
        """None for what can only be an image or a folder."""
        # Unlike pathlib's, these tests take any text, however long.
        if isfile(source) or isdir(source):  # noqa: PTH112, PTH113
            is_video = Path(source).is_file() and Path(source).suffix.lower() in SUFFIXES
            return (
                cls(str(Path(source).absolute()), cv2.CAP_ANY, Path(source)) if is_video else None
            )
        if re.fullmatch("[0-9]{1,3}", source):
            return cls(int(source), cv2.CAP_ANY)
        if source.startswith("/dev/") and exists(source):  # noqa: PTH110
            return cls(source, cv2.CAP_V4L2)
        if URL.match(source):
            return cls(source, cv2.CAP_FFMPEG)
        return cls(source, cv2.CAP_GSTREAMER) if " ! " in source or "appsink" in source else None

    @property
    def label(self) -> str:
        """Its name for messages and results, with nothing that could be a password."""
        address = str(self.address)
        if self.api == cv2.CAP_GSTREAMER:
            element = re.match(r"\s*([\w-]+)\s", address)
            return f"{element[1] if element else 'GStreamer'} pipeline"
        return str(self.path or without_secrets(address))

    @property
    def files(self) -> list[Path]:
        """Those that it reads, also by way of a URL or a pipeline."""
        address = str(self.address)
        if self.api == cv2.CAP_GSTREAMER:
            return [Path("".join(groups)) for groups in PIPELINE_FILE.findall(address)]
        if address.lower().startswith("file://"):
            return [Path(address[len("file://") :])]
        return [self.path] if self.path else []

    @property
    def output_name(self) -> Path:
        name = self.path.name if self.path else "live.mkv"  # Matroska outlasts a power cut
        return Path(name if name.lower().endswith(WRITTEN_SUFFIXES) else f"{name}.mp4")

    def open(self) -> Any:
        limits = (cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, cv2.CAP_PROP_READ_TIMEOUT_MSEC)
        options = [x for limit in limits for x in (limit, int(1000 * PATIENCE))]
        if self.api == cv2.CAP_FFMPEG:
            return cv2.VideoCapture(escape_credentials(str(self.address)), self.api, options)
        return cv2.VideoCapture(self.address, self.api)


class Shot(NamedTuple):
    frame: Frame
    number: int  # a live source's dropped frames are counted too
    seconds: float  # from the start
    fps: float


class Reader:
    """OpenCV runs on a thread of its own, since a lost camera can block it for ever."""

    def __init__(self, stream: Stream) -> None:
        if stream.api == cv2.CAP_GSTREAMER and not cv2.videoio_registry.hasBackend(stream.api):
            raise SetupError(
                "This OpenCV has no GStreamer: pip's builds lack it. Use JetPack's or your "
                "distribution's, in a venv made with --system-site-packages."
            )
        getattr(getattr(cv2.utils, "logging", cv2), "setLogLevel")(0)  # noqa: B009  (it has moved)
        self._stream, self._start, self._count = stream, time.monotonic(), 0
        self._feed = _Feed(stream, self._start, 0)

    def __iter__(self) -> Iterator[Shot]:
        losses, label = 0, self._stream.label
        while True:
            shot = self._feed.take()
            if shot is not None:
                losses, self._count = 0, shot.number + 1
                yield shot
            elif not self._count:
                raise InputError(
                    f"{label} gives no frames. Check its name, that it is whole or connected, "
                    "and that no other program holds it."
                )
            elif self._feed.is_finite:
                if self._count < 0.9 * self._feed.promised:
                    say(f"{label} ends after {self._count} of its {self._feed.promised} frames.")
                return
            elif (losses := losses + 1) > REOPENINGS:
                raise InputError(f"{label} was lost, and did not come back. Check its connection.")
            else:
                say(f"{label} was lost; opening it again.")
                self.close()
                time.sleep(PATIENCE / 10 * losses)
                self._feed = _Feed(self._stream, self._start, self._count)

    def close(self) -> None:
        self._feed.stop()


class _Feed:
    """One opening of a source."""

    def __init__(self, stream: Stream, start: float, first_number: int) -> None:
        self.is_finite, self.promised = stream.path is not None, 0
        self._slot: Queue[Shot] = Queue(1)
        self._stopping = threading.Event()
        arguments = stream, start, first_number
        self._thread = threading.Thread(target=self._read, args=arguments, daemon=True)
        self._thread.start()

    def take(self) -> Shot | None:
        """None once it has ended or fallen silent."""
        deadline = time.monotonic() + 2 * PATIENCE
        while self.is_finite or time.monotonic() < deadline:
            alive = self._thread.is_alive()
            with suppress(Empty):
                return self._slot.get(timeout=0.02 * alive)
            if not alive:
                break
        return None

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join(1.2 * PATIENCE)

    def _read(self, stream: Stream, start: float, number: int) -> None:
        capture = stream.open()
        self.promised, fps = (
            int(capture.get(cv2.CAP_PROP_FRAME_COUNT)),
            capture.get(cv2.CAP_PROP_FPS),
        )
        self.is_finite |= self.promised > 0 and stream.api != cv2.CAP_ANY  # a file behind a URL
        fps = fps if 0 < fps <= 1000 else USUAL_FPS
        while not self._stopping.is_set() and (frame := capture.read()[1]) is not None:
            if frame.ndim == 2:
                frame = cv2.cvtColor(frame, cv2.COLOR_GRAY2BGR)
            seconds = number / fps if self.is_finite else time.monotonic() - start
            self._offer(Shot(frame[..., :3], number, seconds, fps))
            number += 1
        capture.release()

    def _offer(self, shot: Shot) -> None:
        if not self.is_finite:
            with suppress(Empty):
                self._slot.get_nowait()
        while not self._stopping.is_set():
            with suppress(Full):
                self._slot.put(shot, timeout=0.05)
                break
