"""Progress and remarks, on stderr so that stdout holds results alone."""

from __future__ import annotations

from typing import Iterator, Sequence, TypeVar

from rich.console import Console, RenderableType
from rich.progress import Progress

T = TypeVar("T")

_console = Console(stderr=True, markup=False, highlight=False, emoji=False)


def say(message: RenderableType) -> None:
    _console.print(message, soft_wrap=True)


def bars() -> Progress:
    """Progress bars that vanish when done, and stay out of logs."""
    return Progress(
        console=_console,
        transient=True,
        redirect_stdout=False,
        refresh_per_second=2,
        disable=not _console.is_terminal,
    )


def track(items: Sequence[T], description: str) -> Iterator[T]:
    with bars() as progress:
        task = progress.add_task(description, total=len(items))
        for item in items:
            yield item
            progress.advance(task)
