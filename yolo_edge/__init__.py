"""YOLOv1 and Fast YOLO on TensorRT, or on the CPU."""

import os

from yolo_edge.errors import (
    FrameError,
    InferenceError,
    InputError,
    ModelError,
    SetupError,
    YoloEdgeError,
)
from yolo_edge.runtime.detections import Detection, Detections
from yolo_edge.runtime.detector import Detector, Pending

# Once imported, even by onnxsim, onnxruntime would store a device id and report usage.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

__all__ = [
    "Detection",
    "Detections",
    "Detector",
    "FrameError",
    "InferenceError",
    "InputError",
    "ModelError",
    "Pending",
    "SetupError",
    "YoloEdgeError",
]
