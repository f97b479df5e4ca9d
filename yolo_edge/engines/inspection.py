"""`yolo_edge.inspect`: what a model file is, whether it is intact, and whether it runs here."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from yolo_edge.artifact.engine_file import file_digest
from yolo_edge.artifact.metadata import CALIBRATION_KEY, DIGEST_KEY
from yolo_edge.artifact.onnx_file import read_metadata, verify_digest
from yolo_edge.artifact.record import Record, is_onnx, record_path
from yolo_edge.errors import ModelError, YoloEdgeError
from yolo_edge.files import PathLike, check_outputs, optional_path
from yolo_edge.runtime.detector import Detector, default_conf
from yolo_edge.runtime.selection import whole_number
from yolo_edge.staging import write_json

INSPECTION_VERSION = 1


@dataclass(frozen=True)
class Inspection:
    path: Path
    record: Record
    sha256: str
    intact: bool | None
    """None for an ONNX file from version 0.1.0, which has no digest."""
    calibrated: bool
    """Whether it is an export that holds an INT8 calibration."""
    runs_on: str | None
    """The hardware that it has just run on here, or None."""
    problem: str | None
    """Why it did not run, and the fix."""

    @property
    def kind(self) -> str:
        if self.record.source is None:
            return "export"
        return "graph" if self.record.graph_for else "engine"

    @property
    def conf(self) -> float:
        return default_conf(self.record)

    @property
    def runs_here(self) -> bool:
        return self.runs_on is not None

    def to_dict(self) -> dict[str, Any]:
        own = {**vars(self), "path": str(self.path), "runs_here": self.runs_here}
        stored = {**asdict(own.pop("record")), "backend": self.record.backend, "conf": self.conf}
        stored["calibration_images"] = len(stored.pop("calibration"))
        return {"format_version": INSPECTION_VERSION, "kind": self.kind, **own, **stored}


def inspect(model: PathLike, *, device: int = 0, json: PathLike | None = None) -> Inspection:
    """Describe an export or an engine, verify its digest, and run one frame through it.

    A file that is damaged or cannot run here is a result, with `problem` saying why.

    >>> inspect("engines/ckpt.int8.engine").runs_here

    Args:
        model: the export or engine.
        device: the GPU's index.
        json: a file to write the result to.
    """
    path, output = Path(model), optional_path(json)
    device = whole_number("--device", device, least=0)
    check_outputs([output], [path, record_path(path)])
    record, runs_on, problem = Record.of(path), None, None
    metadata = read_metadata(path) if is_onnx(path) else {}
    with path.open("rb") as file:
        digest = file_digest(file)
    intact = record.plan.sha256 == digest if record.plan else DIGEST_KEY in metadata or None
    try:
        if is_onnx(path):
            verify_digest(path)
        elif not intact:
            raise ModelError(
                f"{path} is damaged, or is not the engine that {record_path(path).name} describes. "
                "Copy both again."
            )
    except ModelError as error:
        intact, problem = False, str(error)
    else:
        try:
            with Detector(path, device=device) as detector:
                runs_on = detector.hardware
        except YoloEdgeError as error:
            problem = str(error)
    result = Inspection(path, record, digest, intact, CALIBRATION_KEY in metadata, runs_on, problem)
    if output is not None:
        write_json(output, result.to_dict())
    return result
