"""YOLOv1 and Fast YOLO on TensorRT, or on the CPU. Importing this loads only numpy."""

import importlib
import os
from typing import TYPE_CHECKING, Any, List

from yolo_edge.errors import (
    BuildError,
    FrameError,
    InferenceError,
    InputError,
    ModelError,
    SetupError,
    TrainingError,
    YoloEdgeError,
)
from yolo_edge.runtime.detections import Detection, Detections
from yolo_edge.runtime.detector import Detector, Pending

if TYPE_CHECKING:
    from yolo_edge.benchmarks import BenchResult, bench
    from yolo_edge.engines import BuildResult, Inspection, build, inspect
    from yolo_edge.training import TrainResult, train
    from yolo_edge.version import __version__

# Once imported, even by onnxsim, onnxruntime would store a device id and report usage.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

__all__ = [
    "BenchResult",
    "BuildError",
    "BuildResult",
    "Detection",
    "Detections",
    "Detector",
    "FrameError",
    "InferenceError",
    "InputError",
    "Inspection",
    "ModelError",
    "Pending",
    "SetupError",
    "TrainResult",
    "TrainingError",
    "YoloEdgeError",
    "__version__",
    "bench",
    "build",
    "inspect",
    "train",
]
_LOADED_ON_FIRST_USE = {
    **dict.fromkeys(("bench", "BenchResult"), "benchmarks"),
    **dict.fromkeys(("build", "BuildResult", "inspect", "Inspection"), "engines"),
    **dict.fromkeys(("train", "TrainResult"), "training"),
    "__version__": "version",
}

if not TYPE_CHECKING:  # a type checker would otherwise accept any misspelt name

    def __getattr__(name: str) -> Any:
        if name == "export":
            return importlib.import_module(f"{__name__}.export")
        if name not in _LOADED_ON_FIRST_USE:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_LOADED_ON_FIRST_USE[name]}"), name)

    def __dir__() -> List[str]:
        return sorted({*globals(), *__all__})
