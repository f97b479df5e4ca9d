"""The `bench` step: latency, parity with a reference, and the gate."""

from yolo_edge.benchmarks.api import bench
from yolo_edge.benchmarks.results import BenchResult, ModelResult

__all__ = ["BenchResult", "ModelResult", "bench"]
