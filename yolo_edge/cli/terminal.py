"""Printing results. A stream that is closed or full never stops a command's work."""

from __future__ import annotations

import io
import os
import sys
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any, Iterator, TextIO, cast

from yolo_edge.text import printable


def show(*lines: str) -> None:
    for line in lines:
        print(printable(line), flush=True)


def describe_file(path: Path) -> str:
    return f"{path} ({path.stat().st_size / 1e6:.1f} MB)"


def nobody_is_reading() -> bool:
    return getattr(sys.stdout, "failure", None) is not None


@contextmanager
def surviving_streams() -> Iterator[None]:
    """Raises at the end if results were lost, unless their reader chose to stop, as `head` does."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name may not fit the locale
    results, remarks = (
        _SurvivingStream(stream or io.StringIO()) for stream in (sys.stdout, sys.stderr)
    )
    try:
        with redirect_stdout(cast(TextIO, results)), redirect_stderr(cast(TextIO, remarks)):
            yield
    except SystemExit:
        results.flush()
        if results.failure is None or isinstance(results.failure, BrokenPipeError):
            raise
        results.failure.filename = "standard output"
        raise results.failure from None


class _SurvivingStream:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self.failure: OSError | None = None

    def write(self, text: str) -> int:
        with self._keeping_failure():
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with self._keeping_failure():
            self._stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    @contextmanager
    def _keeping_failure(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.failure = error
            # Python flushes the stream again at exit, and would change the status if that failed.
            with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
                os.dup2(nowhere.fileno(), self._stream.fileno())
