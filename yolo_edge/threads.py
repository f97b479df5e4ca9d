"""How many cores there are, and work on another thread that Ctrl-C can safely interrupt.

An executor's futures and `threading.Thread` take their locks in Python code. An interrupt at the
wrong moment leaves such a lock held, and then every later wait hangs. These use bare locks.
"""

from __future__ import annotations

import _thread
import os
from queue import SimpleQueue
from typing import Any, Callable, Generic, TypeVar

T = TypeVar("T")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Job(Generic[T]):
    def __init__(self, work: Callable[[], T]) -> None:
        self._work: Callable[[], T] | None = work
        self._failure: BaseException | None = None
        self._done = False
        self._running = _thread.allocate_lock()
        self._running.acquire()

    def run(self) -> None:
        try:
            assert self._work is not None
            self._result = self._work()
        except BaseException as error:
            self._failure = error
        finally:
            self._work = None  # what it holds must not be freed on this thread as Python exits
            self._done = True
            self._running.release()

    @property
    def is_done(self) -> bool:
        return self._done

    def result(self) -> T:
        if not self._done:  # on Python 3.14, an interrupt as `with` begins leaves the lock held
            with self._running:
                pass
        if self._failure is not None:
            raise self._failure
        return self._result


class Worker:
    """Runs jobs in order on one thread, which starts with the first job."""

    def __init__(self) -> None:
        self._jobs: SimpleQueue[Job[Any] | None] = SimpleQueue()  # written in C, so it is safe too
        self._thread: int | None = None

    def submit(self, work: Callable[[], T]) -> Job[T]:
        if self._thread is None:
            self._thread = _thread.start_new_thread(_serve, (self._jobs,))
        job = Job(work)
        self._jobs.put(job)
        return job

    def stop(self) -> None:
        """Wait for the jobs that were submitted, and end the thread."""
        if self._thread is None:
            return
        last = self.submit(lambda: None)
        self._jobs.put(None)
        # The garbage collector may call this on the worker's own thread.
        if self._thread != _thread.get_ident():
            last.result()


def _serve(jobs: SimpleQueue[Job[Any] | None]) -> None:
    while (job := jobs.get()) is not None:
        job.run()
