"""How many cores there are, and work on another thread that Ctrl-C can safely interrupt.

An executor's futures and `threading.Thread` take their locks in Python code. An interrupt at the
wrong moment leaves such a lock held, and then every later wait hangs. `Job` uses a bare lock.
"""

from __future__ import annotations

import _thread
import os
from typing import Callable, Generic, TypeVar

T = TypeVar("T")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Job(Generic[T]):
    """Starts `work` at once, on a thread of its own."""

    def __init__(self, work: Callable[[], T]) -> None:
        self._failure: BaseException | None = None
        self._worker: int | None = None
        self._running = _thread.allocate_lock()
        self._running.acquire()
        _thread.start_new_thread(self._run, (work,))

    def wait(self) -> None:
        # The garbage collector may close a forgotten detector on the job's own thread.
        if self._worker != _thread.get_ident():
            with self._running:
                pass

    def result(self) -> T:
        self.wait()
        if self._failure is not None:
            raise self._failure
        return self._result

    def _run(self, work: Callable[[], T]) -> None:
        self._worker = _thread.get_ident()
        try:
            self._result = work()
        except BaseException as error:
            self._failure = error
        finally:
            self._worker = None  # a later thread may get the same number
            del work  # what it holds must not be freed here as Python exits
            self._running.release()
