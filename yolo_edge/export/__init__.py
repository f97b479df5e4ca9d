"""The `export` step: a checkpoint in, one checked ONNX file out. No later step knows a dialect."""

from yolo_edge.export.api import ExportResult, export_checkpoint, export_module

__all__ = ["ExportResult", "export_checkpoint", "export_module"]
