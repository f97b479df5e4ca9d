"""The `build` step: from an export to a checked engine for this machine."""

from yolo_edge.engines.api import BuildResult, build

__all__ = ["BuildResult", "build"]
