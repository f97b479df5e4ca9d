"""Importing TensorRT, and hearing why it failed: its calls return None and tell only the logger."""

from __future__ import annotations

import importlib
from collections import deque
from functools import lru_cache
from typing import Any

from yolo_edge.errors import SetupError

OLDEST_VERSION = (8, 5)

_errors: deque[str] = deque(maxlen=8)


def import_tensorrt() -> Any:
    try:
        trt = importlib.import_module("tensorrt")
    except (ImportError, OSError) as error:
        if "libnvdla_compiler" in str(error):
            raise SetupError(
                "TensorRT needs libnvdla_compiler.so, which JetPack 6 can lack. Run: "
                "sudo apt install nvidia-l4t-dla-compiler && sudo ldconfig"
            ) from error
        raise SetupError(
            f"TensorRT cannot be imported ({error}). On a desktop, run "
            '`pip install ".[tensorrt]"` in the yolo-edge checkout. On a Jetson, install '
            "nvidia-jetpack and make the venv with --system-site-packages. "
            "To go without it, build with --backend cpu."
        ) from error
    if version_of(trt) < OLDEST_VERSION:
        raise SetupError(
            f"TensorRT {trt.__version__} is too old. Install 8.5 or later (JetPack 5.1 or later)."
        )
    return trt


def version_of(trt: Any) -> tuple[int, int]:
    major, minor = trt.__version__.split(".")[:2]
    return int(major), int(minor)


def fresh_logger(trt: Any) -> Any:
    """The process's one logger, with earlier errors forgotten."""
    _errors.clear()
    return _logger(trt)


def start(factory: Any, *arguments: object) -> Any:
    """Make a Builder, OnnxParser or Runtime, whose null results the bindings raise as TypeError."""
    try:
        return factory(*arguments)
    except (TypeError, RuntimeError) as error:
        raise SetupError(
            f"TensorRT could not start. {logged_cause()}. "
            "Check that the NVIDIA driver is as new as TensorRT's CUDA version."
        ) from error


def logged_cause() -> str:
    messages = dict.fromkeys(_errors.copy())
    _errors.clear()
    return "TensorRT said: " + ("; ".join(messages) or "nothing")


@lru_cache(maxsize=None)  # TensorRT keeps calling the first logger that it was given
def _logger(trt: Any) -> Any:
    class Logger(trt.ILogger):  # type: ignore[misc]
        def log(self, severity: Any, message: str) -> None:
            if int(severity) <= int(trt.ILogger.Severity.ERROR):
                _errors.append(message.strip())

    return Logger()
