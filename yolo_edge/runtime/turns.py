"""One call at a time on a backend, whatever threads, signal handlers and forks do."""

from __future__ import annotations

import ctypes
import os
import threading
import weakref
from contextlib import suppress
from typing import Callable, TypeVar

from yolo_edge.errors import InferenceError
from yolo_edge.runtime.backend import Backend

T = TypeVar("T")

_everyone: weakref.WeakSet[Turns] = weakref.WeakSet()


class Turns:
    """Owns a backend, and closes it at the latest when it is collected or Python exits.

    A signal handler runs on the thread that it interrupts. So `lock` is reentrant, to let the
    handler in, and `_in_call` tells it that the backend is in use. That is a plain flag, set
    inside `try`: on Python 3.14, a KeyboardInterrupt as `with` begins would leave a lock held.
    """

    _backend: Backend | None  # None after a fork, until the next call

    def __init__(self, backend: Backend, reopen: Callable[[], Backend]) -> None:
        self._reopen = reopen
        self.closed = False
        self._before_closing: Callable[[Backend], None] | None = None
        self.lock, self._in_call = threading.RLock(), False
        self._own(backend)
        _everyone.add(self)

    def take(self, action: Callable[[Backend], T]) -> T:
        with self.lock:
            if self._in_call:
                raise InferenceError(
                    "This detector is in the middle of a call, which a signal handler has "
                    "interrupted. In a handler, only set a flag or call close()."
                )
            try:
                self._in_call = True
                if self.closed or (self._backend and not self._release.alive):
                    raise InferenceError("This detector is closed. Make a new one.")
                return action(self._backend or self._own(self._reopen()))
            finally:
                self._in_call = False
                self._finish_closing()

    def take_if_free(self, action: Callable[[Backend], None]) -> None:
        """Does nothing while another thread has the turn."""
        try:
            if self.lock.acquire(blocking=False):
                self.take(action)
        finally:
            with suppress(RuntimeError):  # it was not acquired
                self.lock.release()

    def close(self, first: Callable[[Backend], None]) -> None:
        """`first` gets the backend one last time."""
        # Before waiting for the lock, so that a thread which keeps calling cannot hold it off.
        self._before_closing, self.closed = first, True
        with self.lock:
            if not self._in_call:
                self._finish_closing()

    def forget_the_parents_backend(self) -> None:
        """In a forked process. Even freeing it would wait for threads that were left behind."""
        self.lock, self._in_call = threading.RLock(), False
        if self._release.detach():
            never_destroy(self._backend)
        self._backend = None

    def _own(self, backend: Backend) -> Backend:
        self._release = weakref.finalize(self, _close, backend, self.lock)
        self._backend = backend
        return backend

    def _finish_closing(self) -> None:
        if self.closed:
            try:
                self._in_call = True
                first, self._before_closing = self._before_closing, None
                try:
                    if first and self._backend and self._release.alive:
                        first(self._backend)
                finally:
                    self._release()
            finally:
                self._in_call = False


def never_destroy(owner: object) -> None:
    """Keep its destructor from running, even at exit."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(owner))


def _close(backend: Backend, lock: threading.RLock) -> None:
    with lock, suppress(InferenceError):  # on a GPU that has failed, nothing more can be freed
        backend.close()


def _after_fork() -> None:
    for turns in list(_everyone):
        turns.forget_the_parents_backend()


os.register_at_fork(after_in_child=_after_fork)
