"""What a model file is: kept in an ONNX file's metadata, and as JSON beside every engine."""

from __future__ import annotations

import json
import shlex
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Mapping

from yolo_edge.artifact.file_kinds import refuse_all_but_built_files
from yolo_edge.artifact.metadata import RECORD_KEY
from yolo_edge.artifact.onnx_file import read_metadata
from yolo_edge.errors import ModelError
from yolo_edge.spec import ModelSpec
from yolo_edge.text import without_secrets

RECORD_VERSION = 2
SPLIT_RECORD_VERSION = 3  # so that older releases ask for an upgrade, and only where they must
PRECISIONS = ("fp32", "fp16", "int8")


@dataclass(frozen=True)
class PlanOrigin:
    """A TensorRT plan runs only on the version and the kind of GPU that built it."""

    tensorrt: str
    gpu: str
    sha256: str


@dataclass(frozen=True)
class GpuCapacity:
    """Every Orin has the same name, but their SM counts differ, and change with the power mode."""

    multiprocessors: int
    power_mode: str | None

    def __post_init__(self) -> None:
        if not isinstance(self.multiprocessors, int) or self.multiprocessors < 1:
            raise ValueError(f"{self.multiprocessors!r} is not a number of SMs")

    def __str__(self) -> str:
        mode = f" in power mode {self.power_mode}" if self.power_mode else ""
        return f"{self.multiprocessors} SMs{mode}"


@dataclass(frozen=True)
class Record:
    spec: ModelSpec
    weights_sha256: str
    precision: str = "fp32"
    source: str | None = None  # the export that an engine was built from; None in an export
    graph_for: int | None = None
    plan: PlanOrigin | None = None
    calibration: tuple[str, ...] = ()  # digests of an INT8 engine's images
    built_for: GpuCapacity | None = None  # version 0.1.0 did not record it
    calib: str | None = None  # what `build --calib` was given
    ends: tuple[str, ...] = ()  # of "stem" and "head", those that run outside TensorRT
    whole: bool = False  # whether `build --whole` was given
    conf: float | None = None  # what `build --conf` was given

    def __post_init__(self) -> None:
        if self.conf is not None and not 0 <= self.conf <= 1:
            raise ValueError(f"{self.conf!r} is not a threshold")

    @property
    def backend(self) -> str:
        return "tensorrt" if self.plan else "cpu"

    @property
    def model(self) -> tuple[str, ModelSpec]:
        """Equal for an export and every engine built from it."""
        return self.weights_sha256, self.spec

    def rebuild_command(self, engine: Path, export: Path | None = None) -> str:
        """The command that makes `engine` again, from `export` or from where it came."""
        words = ["yolo-edge", "build", str(export or self.source or "MODEL.onnx")]
        words += [f"--{self.precision}", *(["--calib", self.calib] if self.calib else [])]
        if self.conf is not None:
            words += ["--conf", str(self.conf)]
        if self.graph_for:
            words += ["--graph-for", str(self.graph_for)]
        elif self.plan is None:
            words += ["--backend", "cpu"]
        elif self.whole:
            words += ["--whole"]
        return shlex.join([*words, "-o", str(engine)])

    def to_json(self) -> str:
        version = SPLIT_RECORD_VERSION if self.ends else RECORD_VERSION
        fields = {"format_version": version, "backend": self.backend, **asdict(self)}
        return json.dumps(fields, indent=2) + "\n"

    def store(self, metadata: dict[str, str]) -> None:
        metadata[RECORD_KEY] = self.to_json()

    @classmethod
    def from_json(cls, text: str | bytes, origin: Path) -> Record:
        try:
            fields = json.loads(text)
            if (version := fields["format_version"]) not in (RECORD_VERSION, SPLIT_RECORD_VERSION):
                fix = "Upgrade yolo-edge." if version > RECORD_VERSION else "Export it again."
                raise ModelError(
                    f"{origin} has format version {version!r}, and this release reads versions "
                    f"{RECORD_VERSION} and {SPLIT_RECORD_VERSION}. {fix}"
                )
            built_for = fields.get("built_for")
            return cls(
                spec=ModelSpec.from_dict(fields["spec"]),
                weights_sha256=fields["weights_sha256"],
                precision=fields["precision"],
                source=fields["source"] and str(fields["source"]),
                graph_for=fields["graph_for"],
                plan=fields["plan"] and PlanOrigin(**fields["plan"]),
                calibration=tuple(map(str, fields["calibration"])),
                built_for=None if built_for is None else GpuCapacity(**built_for),
                calib=fields.get("calib") and str(fields["calib"]),
                ends=tuple(map(str, fields.get("ends", ()))),
                whole=bool(fields.get("whole")),
                conf=fields.get("conf"),
            )
        except ModelError:
            raise
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise ModelError(
                f"{origin} holds a damaged record ({error!r}). Copy it again, or make it again "
                "with `yolo-edge export` or `yolo-edge build`."
            ) from error

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, str], origin: Path) -> Record:
        if RECORD_KEY not in metadata:
            raise ModelError(
                f"{origin} was not written by yolo-edge, so the meaning of its output is unknown. "
                "Run `yolo-edge export` on it, with --spec or --data."
            )
        return cls.from_json(metadata[RECORD_KEY], origin)

    @classmethod
    def of(cls, model: Path) -> Record:
        """The record that `Detector` would go by. Quick, as it reads no weights."""
        if not model.is_file():
            refuse_all_but_built_files(model)
            raise ModelError(
                f"{without_secrets(str(model))} is not a file. Name an ONNX file from "
                "`yolo-edge export`, or an engine from `yolo-edge build`."
            )
        if is_onnx(model):
            return cls.from_metadata(read_metadata(model), model)
        return cls.beside(model)

    @classmethod
    def beside(cls, engine: Path) -> Record:
        path = record_path(engine)
        if not path.is_file():
            refuse_all_but_built_files(engine)
            raise ModelError(
                f"{engine} has no record. Copy {path.name} along with it, or run "
                "`yolo-edge build` again."
            )
        return cls.from_json(path.read_bytes(), path)


def record_path(engine: Path) -> Path:
    return engine.with_name(engine.name + ".json")


def is_onnx(model: Path) -> bool:
    return model.suffix.lower() == ".onnx"
