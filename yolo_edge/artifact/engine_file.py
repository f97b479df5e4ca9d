"""A `.engine` file: a plain TensorRT plan, or a split engine's plan and ends together."""

from __future__ import annotations

import hashlib
import io
from pathlib import Path
from typing import Any, Mapping

import numpy as np

from yolo_edge.artifact.ends import DenseLayer, Ends, Head, Stem, StemLayer

SPLIT_MARK = b"yolo-edge split engine\n"  # an .npz follows
PLAN = "plan"
END_TYPES = {"stem": (Stem, StemLayer), "head": (Head, DenseLayer)}
READ_BYTES = 1 << 20


def write_engine(path: Path, plan: memoryview, ends: Ends) -> None:
    if not ends.names:
        path.write_bytes(plan)
        return
    arrays: dict[str, Any] = {PLAN: np.frombuffer(plan, np.uint8)}
    for name in ends.names:
        end = getattr(ends, name)
        parts = {f"{name}.{index}": layer for index, layer in enumerate(end.layers)}
        for prefix, part in {name: end._replace(layers=len(end.layers)), **parts}.items():
            arrays.update({f"{prefix}.{field}": value for field, value in part._asdict().items()})
    with path.open("wb") as file:
        file.write(SPLIT_MARK)
        np.savez(file, **arrays)


def file_digest(file: io.BufferedReader) -> str:
    digest = hashlib.sha256()
    file.seek(0)
    while piece := file.read(READ_BYTES):
        digest.update(piece)
    return digest.hexdigest()


def read_engine(file: io.BufferedReader) -> tuple[bytes | memoryview, Ends]:
    """The file must have matched its record's digest."""
    file.seek(0)
    if file.read(len(SPLIT_MARK)) != SPLIT_MARK:
        file.seek(0)
        return file.read(), Ends()
    ends = {}
    with np.load(file) as arrays:
        for name, (end_type, layer_type) in END_TYPES.items():
            if f"{name}.layers" in arrays.files:
                end = _part(end_type, arrays, name)
                layers = (_part(layer_type, arrays, f"{name}.{n}") for n in range(end.layers))
                ends[name] = end._replace(layers=tuple(layers))
        return arrays[PLAN].data, Ends(**ends)


def _part(part_type: Any, arrays: Mapping[str, Any], prefix: str) -> Any:
    fields = (arrays[f"{prefix}.{field}"] for field in part_type._fields)
    return part_type(*(field if field.ndim else field.item() for field in fields))
