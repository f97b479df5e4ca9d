"""What a user sees while TensorRT parses and builds, and what Ctrl-C does then."""

from __future__ import annotations

import os
import signal
import sys
import tempfile
import threading
from contextlib import contextmanager
from typing import Any, Iterator

from rich.markup import escape
from rich.progress import Progress

from yolo_edge.progress import bars, elapsed_time

STDERR = 2


@contextmanager
def build_progress(trt: Any, config: Any) -> Iterator[None]:
    """The builder's phases. TensorRT 8 reports none, and so cannot be stopped part-way either."""
    with _deferred_interrupt() as interrupted:

        def describe() -> str:
            if interrupted.is_set():
                return "Stopping when TensorRT returns; version 8 cannot cancel a build"
            return "Building the engine"

        if hasattr(trt, "IProgressMonitor"):
            with bars() as progress:
                config.progress_monitor = _monitor(trt, progress, interrupted)
                yield
        else:
            with elapsed_time(describe):
                yield


@contextmanager
def without_protobuf_warnings() -> Iterator[None]:
    """Drop the parser's harmless warning that a file over 512 MB is "dangerously large".

    Its own libprotobuf writes that past the logger, straight to stderr. All else is passed on.
    """
    if sys.__stderr__ is None:  # the descriptor was closed, and may be some other file's by now
        yield
        return
    with tempfile.TemporaryFile() as held, os.fdopen(os.dup(STDERR), "wb") as stderr:
        os.dup2(held.fileno(), STDERR)
        try:
            yield
        finally:
            os.dup2(stderr.fileno(), STDERR)
            held.seek(0)
            stderr.writelines(line for line in held if not line.startswith(b"[libprotobuf WARNING"))


def _monitor(trt: Any, progress: Progress, interrupted: threading.Event) -> Any:
    tasks = {}

    class Monitor(trt.IProgressMonitor):  # type: ignore[misc]
        def phase_start(self, phase_name: str, parent_phase: object, num_steps: int) -> None:
            tasks[phase_name] = progress.add_task(escape(phase_name), total=num_steps)

        def step_complete(self, phase_name: str, step: int) -> bool:
            if phase_name in tasks:
                progress.update(tasks[phase_name], completed=step + 1)
            return not interrupted.is_set()

        def phase_finish(self, phase_name: str) -> None:
            if phase_name in tasks:
                progress.remove_task(tasks.pop(phase_name))

    return Monitor()


@contextmanager
def _deferred_interrupt() -> Iterator[threading.Event]:
    """TensorRT swallows a KeyboardInterrupt raised in its callbacks, so raise it afterwards."""
    interrupted = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield interrupted
        return
    previous = signal.signal(signal.SIGINT, lambda *_: interrupted.set())
    try:
        yield interrupted
    finally:
        signal.signal(signal.SIGINT, previous)
    if interrupted.is_set():
        raise KeyboardInterrupt
