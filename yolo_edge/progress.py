"""Progress and remarks. They are shown only when asked for, and on stderr, apart from results."""

from __future__ import annotations

import threading
import time
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import Callable, Iterator, Sequence, TypeVar

from rich.console import Console, RenderableType
from rich.live import Live
from rich.progress import Progress
from rich.text import Text

from yolo_edge.text import printable

T = TypeVar("T")

SECONDS_BETWEEN_LOG_LINES = 30.0

_console = Console(stderr=True, markup=False, highlight=False, emoji=False)
_verbose = ContextVar("verbose", default=False)
_notes: ContextVar[list[str] | None] = ContextVar("notes", default=None)


@contextmanager
def reporting(verbose: bool) -> Iterator[list[str]]:
    """Collect the remarks made inside, and show them if this or an outer block is `verbose`."""
    notes: list[str] = []
    shown, kept = _verbose.set(verbose or _verbose.get()), _notes.set(notes)
    try:
        yield notes
    finally:
        _verbose.reset(shown)
        _notes.reset(kept)


def say(message: RenderableType) -> None:
    if isinstance(message, str) and (notes := _notes.get()) is not None:
        notes.append(message)
    if _verbose.get():
        _console.print(printable(message) if isinstance(message, str) else message, soft_wrap=True)


def bars() -> Progress:
    """Progress bars that vanish when done, and stay out of logs."""
    return Progress(
        console=_console,
        transient=True,
        redirect_stdout=False,
        refresh_per_second=2,
        disable=not (_verbose.get() and _console.is_terminal),
    )


@contextmanager
def elapsed_time(describe: Callable[[], str]) -> Iterator[None]:
    """A clock for work that reports no progress: live in a terminal, and as lines in a log."""
    if not _verbose.get():
        yield
        return
    start, done = time.monotonic(), threading.Event()

    def text() -> Text:
        minutes, seconds = divmod(int(time.monotonic() - start), 60)
        return Text(f"{describe()} ({minutes}:{seconds:02} elapsed)")

    def log() -> None:
        while not _console.is_terminal and not done.wait(SECONDS_BETWEEN_LOG_LINES):
            say(text())

    logging = threading.Thread(target=copy_context().run, args=[log], daemon=True)
    logging.start()
    try:
        with Live(console=_console, get_renderable=text, transient=True, redirect_stdout=False):
            yield
    finally:
        done.set()
        logging.join()


def track(items: Sequence[T], description: str) -> Iterator[T]:
    with bars() as progress:
        task = progress.add_task(description, total=len(items))
        for item in items:
            yield item
            progress.advance(task)
