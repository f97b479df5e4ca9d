"""What the targets whose engines are ONNX files have in common."""

from __future__ import annotations

from pathlib import Path

from yolo_edge.artifact.record import Record, is_onnx
from yolo_edge.errors import InputError
from yolo_edge.graph.graph import Graph
from yolo_edge.graph.storage import save_graph


def require_onnx_name(output: Path) -> None:
    if not is_onnx(output):
        raise InputError(f"An ONNX graph cannot be named {output}. End its name in .onnx.")


def save_with_record(graph: Graph, record: Record, path: Path) -> None:
    record.store(graph.metadata)
    save_graph(graph, path)
