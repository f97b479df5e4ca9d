"""Where commands write by default, and what they take when no model is named."""

from __future__ import annotations

from pathlib import Path
from typing import Sequence

from yolo_edge.errors import InputError, ModelError, require
from yolo_edge.progress import say
from yolo_edge.runtime.record import Record, is_onnx

EXPORTS = Path("export")
ENGINES = Path("engines")


def only_export() -> Path:
    exports = sorted(path for path in EXPORTS.glob("*") if is_onnx(path))
    return _only(exports, f"export in {EXPORTS}/", "Run `yolo-edge export CKPT`, or name a model.")


def only_engine() -> Path:
    """A graph written for TensorRT is no engine of this machine's, so it is taken last."""
    found = engines()
    native = [path for path in found if not path.stem.rpartition(".")[2].startswith("trt")]
    return _only(native or found, f"engine in {ENGINES}/", "Run `yolo-edge build`, or use --model.")


def engines() -> list[Path]:
    return sorted(path for path in ENGINES.glob("*") if is_onnx(path) or path.suffix == ".engine")


def engines_built_from(export: Path) -> list[Path]:
    wanted = _onnx_record(export)
    built = []
    for path in engines():
        try:
            record = Record.beside(path)
        except ModelError as error:
            say(f"Leaving out: {error}")
            continue
        if record.model == wanted.model:
            built.append(path)
        else:
            say(f"Leaving out {path}: it was built from another model than {export}.")
    return built


def _onnx_record(path: Path) -> Record:
    require("onnx", "cpu")
    from yolo_edge.graph.storage import load_graph

    return Record.from_metadata(load_graph(path).metadata, path)


def _only(paths: Sequence[Path], what: str, fix: str) -> Path:
    if not paths:
        raise InputError(f"There is no {what}. {fix}")
    if len(paths) > 1:
        raise InputError(
            f"There is more than one {what}. Name one of: {', '.join(map(str, paths))}"
        )
    say(f"Using {paths[0]}")
    return paths[0]
