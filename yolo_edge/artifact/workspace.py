"""Where commands write by default, and what they take when no model is named."""

from __future__ import annotations

from pathlib import Path
from typing import Sequence

from yolo_edge.artifact.record import Record, is_onnx, record_path
from yolo_edge.errors import InputError, ModelError
from yolo_edge.progress import say

EXPORTS = Path("export")
ENGINES = Path("engines")
CALIBRATION_IMAGES = Path("calib")


def only_export() -> Path:
    fix = "Run `yolo-edge export CKPT`, or name a model."
    return _only(exports(), f"export in {EXPORTS}/", fix)


def only_engine() -> Path:
    """A graph written for TensorRT is no engine of this machine's, so it is taken last."""
    found = engines()
    native = [path for path in found if not path.stem.rpartition(".")[2].startswith("trt")]
    fix = "Run `yolo-edge build`, or use --model."
    engine = _only(native or found, f"engine in {ENGINES}/", fix)
    _refuse_if_stale(engine)
    return engine


def exports() -> list[Path]:
    return sorted(path for path in EXPORTS.glob("*") if is_onnx(path))


def engines() -> list[Path]:
    """A TensorRT engine may have any suffix, so whatever has a record counts too."""
    return sorted(
        path
        for path in ENGINES.glob("*")
        if is_onnx(path) or path.suffix.lower() == ".engine" or record_path(path).is_file()
    )


def default_files() -> list[Path]:
    """Every file that choosing a default model may read."""
    return [*exports(), *engines(), *map(record_path, engines())]


def sort_engines(export: Path) -> tuple[list[Path], list[str]]:
    """The engines that were built from `export`, and why each of the others is left out."""
    wanted = Record.of(export)
    built, reasons = [], []
    for path in engines():
        try:
            record = _engine_record(path)
        except ModelError as error:
            reasons.append(f"{path}: {error}")
            continue
        if record.model == wanted.model:
            built.append(path)
        else:
            reasons.append(
                f"{path}: it was built from another model than {export}. Remove it, or rebuild "
                f"it: {record.rebuild_command(path, export)}"
            )
    return built, reasons


def _engine_record(engine: Path) -> Record:
    """An ONNX engine holds its record, and the one beside it must be a copy of that."""
    record = Record.of(engine)
    if is_onnx(engine) and record_path(engine).is_file() and Record.beside(engine) != record:
        raise ModelError(
            f"{engine} is not the engine that {record_path(engine).name} describes. Copy both "
            f"again, or rebuild it: {record.rebuild_command(engine)}"
        )
    return record


def _refuse_if_stale(engine: Path) -> None:
    """With no export at hand, as on many robots, there is nothing to compare it with."""
    record = _engine_record(engine)
    if record.source is None:
        return
    current = [Path(record.source)] if Path(record.source).is_file() else exports()
    if current and all(Record.of(export).model != record.model for export in current):
        raise ModelError(
            f"{engine} is stale: it was built from another model than the one now in "
            f"{current[0]}. To run it all the same, name it with --model. To rebuild it, run: "
            f"{record.rebuild_command(engine, current[0])}"
        )


def _only(paths: Sequence[Path], what: str, fix: str) -> Path:
    if not paths:
        raise InputError(f"There is no {what}. {fix}")
    if len(paths) > 1:
        raise InputError(
            f"There is more than one {what}. Name one of: {', '.join(map(str, paths))}"
        )
    say(f"Using {paths[0]}")
    return paths[0]
