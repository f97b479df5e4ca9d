"""YOLOv1 and Fast YOLO on TensorRT, or on the CPU."""

from yolo_edge.errors import (
    FrameError,
    InferenceError,
    InputError,
    ModelError,
    SetupError,
    YoloEdgeError,
)
from yolo_edge.runtime.detections import Detections
from yolo_edge.runtime.detector import Detector

__all__ = [
    "Detections",
    "Detector",
    "FrameError",
    "InferenceError",
    "InputError",
    "ModelError",
    "SetupError",
    "YoloEdgeError",
]
