"""Showing the builder's phases (TensorRT 10 and later), and letting Ctrl-C stop it."""

from __future__ import annotations

import signal
import threading
from contextlib import contextmanager
from typing import Any, Iterator

from rich.markup import escape

from yolo_edge.progress import bars


@contextmanager
def build_progress(trt: Any, config: Any) -> Iterator[None]:
    if not hasattr(trt, "IProgressMonitor"):
        yield
        return
    with bars() as progress, _deferred_interrupt() as interrupted:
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

        config.progress_monitor = Monitor()
        yield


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
