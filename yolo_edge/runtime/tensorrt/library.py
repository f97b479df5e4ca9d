"""Importing TensorRT, and hearing why it failed: its calls return None and tell only the logger."""

from __future__ import annotations

import importlib
from collections import deque
from functools import lru_cache
from typing import Any

from yolo_edge.errors import SetupError
from yolo_edge.runtime.cuda.host import is_jetson

OLDEST_VERSION = (8, 5)
JETSON_FIX = "Use JetPack's own TensorRT, not pip's, and free memory if it is short."
DESKTOP_FIX = (
    "pip's `tensorrt` needs a driver for CUDA 13. If `nvidia-smi` shows CUDA 12, update the "
    "driver, or run this in the yolo-edge checkout: pip uninstall tensorrt tensorrt-cu13 "
    'tensorrt-cu13-bindings tensorrt-cu13-libs && pip install ".[tensorrt-cu12]"'
)

_errors: deque[str] = deque(maxlen=8)
_warnings: deque[str] = deque(maxlen=64)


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
            '`pip install ".[tensorrt]"` in the yolo-edge checkout, or ".[tensorrt-cu12]" with a '
            "driver for CUDA 12. On a Jetson, install nvidia-jetpack and make the venv with "
            "--system-site-packages. "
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
    """The process's one logger, with earlier messages forgotten."""
    _errors.clear()
    _warnings.clear()
    return _logger(trt)


def start(factory: Any, *arguments: object) -> Any:
    """Make a Builder, OnnxParser or Runtime, whose null results the bindings raise as TypeError."""
    try:
        return factory(*arguments)
    except (TypeError, RuntimeError) as error:
        fix = JETSON_FIX if is_jetson() else DESKTOP_FIX
        raise SetupError(f"TensorRT could not start. {logged_cause()}. {fix}") from error


def logged_cause() -> str:
    messages = dict.fromkeys(_errors.copy())
    _errors.clear()
    return "TensorRT said: " + ("; ".join(messages) or "nothing")


def logged_warning(phrase: str) -> str | None:
    return next((message for message in _warnings.copy() if phrase in message), None)


@lru_cache(maxsize=None)  # TensorRT keeps calling the first logger that it was given
def _logger(trt: Any) -> Any:
    class Logger(trt.ILogger):  # type: ignore[misc]
        def log(self, severity: Any, message: str) -> None:
            if int(severity) <= int(trt.ILogger.Severity.ERROR):
                _errors.append(message.strip())
            elif int(severity) == int(trt.ILogger.Severity.WARNING):
                _warnings.append(message.strip())

    return Logger()
