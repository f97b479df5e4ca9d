"""The errors that users see. Each message gives the cause and the fix."""

from __future__ import annotations

import importlib
from contextlib import contextmanager
from typing import Any, Iterable, Iterator


class YoloEdgeError(Exception):
    """Base of every error that yolo-edge raises on purpose. Each argument is a line."""

    def __str__(self) -> str:
        return "\n".join(map(str, self.args))


class InputError(YoloEdgeError, ValueError):
    """A file, dataset or argument cannot be used."""


class ModelError(InputError):
    """A checkpoint, export or engine is missing, damaged, foreign or made for another device."""


class FrameError(InputError):
    """A frame has the wrong type, shape or colour order."""


class MissingSplitError(InputError):
    def __init__(self, dataset: object, split: str, known: Iterable[object]) -> None:
        listed = ", ".join(sorted(map(str, known))[:12]) or "none"
        super().__init__(f"{dataset} has no split {split!r}. Choose another; it has: {listed}.")


class SetupError(YoloEdgeError, RuntimeError):
    """A package, driver or device is missing or broken."""


class BuildError(YoloEdgeError, RuntimeError):
    """A graph or engine could not be made, or failed its check."""


class TrainingError(YoloEdgeError, RuntimeError):
    """Training diverged."""


class InferenceError(YoloEdgeError, RuntimeError):
    """A frame could not be run."""


class Faults:
    """Gathers what is wrong with several files, and raises it all at the end of a `with` block."""

    def __init__(self) -> None:
        self._lines: dict[str, None] = {}

    def add(self, *lines: str) -> None:
        self._lines.update(dict.fromkeys(lines))

    @contextmanager
    def noting(self) -> Iterator[None]:
        """An `InputError` inside is noted, and ends only this block."""
        try:
            yield
        except InputError as error:
            self.add(*error.args[isinstance(error, _SeveralFaultsError) :])

    def __bool__(self) -> bool:
        return bool(self._lines)

    def __enter__(self) -> Faults:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if self._lines and isinstance(error, InputError):
            self.add(*error.args)
        elif error is not None:
            return
        if len(self._lines) > 1:
            raise _SeveralFaultsError(f"{len(self._lines)} things need correcting:", *self._lines)
        if self._lines:
            raise InputError(*self._lines)


class _SeveralFaultsError(InputError):
    pass


def require(module: str, extra: str) -> Any:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except (ImportError, OSError) as error:
        raise SetupError(
            f"{module} cannot be imported ({error}). "
            f'In the yolo-edge checkout, run: pip install ".[{extra}]"'
        ) from error
