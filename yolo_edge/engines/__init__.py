"""The `build` step, from an export to a checked engine for this machine; and `inspect`."""

from yolo_edge.engines.api import BuildResult, build
from yolo_edge.engines.inspection import Inspection, inspect

__all__ = ["BuildResult", "Inspection", "build", "inspect"]
