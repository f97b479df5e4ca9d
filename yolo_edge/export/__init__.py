"""Checkpoints in, one canonical ONNX file out. Nothing after this knows a dialect."""

from yolo_edge.export.pipeline import export_module

__all__ = ["export_module"]
