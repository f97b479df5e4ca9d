"""The `export` step: a checkpoint in, one checked ONNX file out. No later step knows a dialect."""

from yolo_edge.export.api import export_checkpoint, export_module
from yolo_edge.export.results import ExportResult, Proof

__all__ = ["ExportResult", "Proof", "export_checkpoint", "export_module"]
