"""Loading and saving graphs."""

from __future__ import annotations

import copy
import os
from io import BufferedReader
from pathlib import Path
from typing import Any, Callable

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import GraphProto, ModelProto, TensorProto, helper, numpy_helper

from yolo_edge.artifact.metadata import DIGEST_KEY
from yolo_edge.artifact.onnx_file import append_digest, byte_fields, field_header, verify_digest
from yolo_edge.errors import ModelError
from yolo_edge.graph.graph import Graph


def load_graph(path: Path) -> Graph:
    verify_digest(path)
    try:
        with path.open("rb") as file:
            graph = _read_graph(file, path.stat().st_size)
    except MemoryError:
        raise
    except Exception as error:  # whatever a foreign file happens to parse as
        raise ModelError(
            f"{path} is cut short or is not an ONNX model. Copy it again, or make it from the "
            "checkpoint with `yolo-edge export`."
        ) from error
    graph.metadata.pop(DIGEST_KEY, None)  # it describes that file, not the graph
    return graph


def _read_graph(file: BufferedReader, size: int) -> Graph:
    """Raw weights go straight into arrays. `onnx.load` would hold two more copies of them."""
    weights: dict[str, NDArray[Any]] = {}

    def keep_weight(size: int) -> bytes:
        raw: list[NDArray[np.uint8]] = []

        def keep_raw(size: int) -> bytes:
            raw.append(np.fromfile(file, np.uint8, size))
            return b""

        rest = _edit(file, size, TensorProto.RAW_DATA_FIELD_NUMBER, keep_raw)
        tensor = TensorProto.FromString(rest)
        kind = helper.tensor_dtype_to_np_dtype(tensor.data_type)
        values = raw[0].view(kind).reshape(tensor.dims) if raw else numpy_helper.to_array(tensor)
        values.flags.writeable = False
        weights[tensor.name] = values
        return b""

    def without_weights(size: int) -> bytes:
        graph = _edit(file, size, GraphProto.INITIALIZER_FIELD_NUMBER, keep_weight)
        return field_header(ModelProto.GRAPH_FIELD_NUMBER, len(graph)) + graph

    model = ModelProto.FromString(_edit(file, size, ModelProto.GRAPH_FIELD_NUMBER, without_weights))
    return Graph.from_model(model, weights)


def _edit(file: BufferedReader, size: int, number: int, change: Callable[[int], bytes]) -> bytes:
    """The message in the next `size` bytes, with `change` reading and replacing each such field."""
    pieces, copied, end = [], file.tell(), file.tell() + size
    for found, length in byte_fields(file, size):
        if found == number:
            start = file.tell()
            header = len(field_header(number, length))
            pieces += [os.pread(file.fileno(), start - header - copied, copied), change(length)]
            copied = start + length
    return b"".join([*pieces, os.pread(file.fileno(), end - copied, copied)])


def save_graph(graph: Graph, path: Path) -> None:
    """Write one ordinary ONNX file straight from the arrays, which `onnx.save` would copy.

    The fields are in protobuf's own order, so loading and saving with onnx keeps the digest true.
    """
    onnx.checker.check_model(graph.skeleton(), full_check=True)
    model = graph.to_model()
    parts: list[tuple[bytes, NDArray[Any]]] = []
    for name, values in graph.large_weights().items():
        kind = helper.np_dtype_to_tensor_dtype(values.dtype)
        tensor = TensorProto(name=name, dims=values.shape, data_type=kind).SerializeToString()
        tensor += field_header(TensorProto.RAW_DATA_FIELD_NUMBER, values.nbytes)
        header = field_header(GraphProto.INITIALIZER_FIELD_NUMBER, len(tensor) + values.nbytes)
        parts.append((header + tensor, values))
    nodes, interface = _split_after(model.graph, GraphProto.INITIALIZER_FIELD_NUMBER)
    size = len(nodes + interface) + sum(len(header) + values.nbytes for header, values in parts)
    model.ClearField("graph")
    versions, metadata = _split_after(model, ModelProto.GRAPH_FIELD_NUMBER)
    with path.open("wb") as file:
        file.write(versions + field_header(ModelProto.GRAPH_FIELD_NUMBER, size) + nodes)
        for header, values in parts:
            file.write(header)
            file.write(np.ascontiguousarray(values).data)
        file.write(interface + metadata)
    append_digest(path)


def _split_after(message: Any, number: int) -> tuple[bytes, bytes]:
    """Its fields up to `number`, and the rest, each serialized."""
    early, late = copy.deepcopy(message), copy.deepcopy(message)
    for field, _ in message.ListFields():
        (late if field.number <= number else early).ClearField(field.name)
    return early.SerializeToString(), late.SerializeToString()
