"""The errors that users see. Each message gives the cause and the fix."""

from __future__ import annotations

import importlib
from typing import Any, Iterable


class YoloEdgeError(Exception):
    """Base of every error that yolo-edge raises on purpose."""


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


def require(module: str, extra: str) -> Any:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except (ImportError, OSError) as error:
        raise SetupError(
            f"{module} cannot be imported ({error}). "
            f'In the yolo-edge checkout, run: pip install ".[{extra}]"'
        ) from error
