"""`export_checkpoint` and `export_module`: their options and result. Importing this is quick."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Mapping, Sequence

from yolo_edge.artifact.workspace import EXPORTS
from yolo_edge.errors import InputError, require
from yolo_edge.files import PathLike, check_outputs, optional_path
from yolo_edge.progress import reporting
from yolo_edge.spec import ModelSpec

if TYPE_CHECKING:
    from torch import nn

PACKAGES = ("torch", "onnx", "onnxsim", "onnxruntime", "safetensors")


@dataclass(frozen=True)
class ExportResult:
    """A checked export. It can be given wherever a path can, as in `build(result)`."""

    path: Path
    dialect: str
    """The project or format that the checkpoint came from."""
    probe_error: float
    """How far its output is from the torch module's, as a fraction."""
    assumptions: tuple[str, ...]
    """What the checkpoint could not tell, and was filled in with a default. Read these."""
    spec: ModelSpec = field(repr=False)
    """The grid, the class names and the input's size."""
    input_recipe: str = field(repr=False)
    output_encoding: str = field(repr=False)
    notes: tuple[str, ...] = field(repr=False)
    """The remarks that the command would have printed."""

    def __fspath__(self) -> str:
        return str(self.path)


def export_checkpoint(
    checkpoint: PathLike,
    output: PathLike | None = None,
    *,
    cfg: PathLike | None = None,
    dialect: str | None = None,
    module: str | None = None,
    spec: PathLike | Mapping[str, Any] | None = None,
    names: PathLike | Sequence[str] | None = None,
    calib: PathLike | None = None,
    verbose: bool = False,
) -> ExportResult:
    """Turn a checkpoint into one simplified, checked ONNX file. Its code is never run.

    >>> exported = export_checkpoint("ckpt.pt", calib="calib")

    Args:
        checkpoint: Darknet's `.weights`, a PyTorch checkpoint or a safetensors file.
        output: the `.onnx` file to write. By default, `export/<stem>.onnx`.
        cfg: the Darknet cfg, unless the network is an official one.
        dialect: the project that trained it, where the checkpoint's keys cannot tell.
        module: "FILE.py:CLASS", for any other network. It runs that file, and needs `spec`.
        spec: a spec file, or a mapping with the same keys.
        names: the classes in the order of the outputs, or a file that lists them.
        calib: a folder or list of images, to store an INT8 calibration in the export.
        verbose: show progress and remarks on stderr.
    """
    _require_packages()
    from yolo_edge.checkpoints.readers import Hints, read_checkpoint
    from yolo_edge.export.pipeline import write_export

    source = Path(checkpoint)
    path = optional_path(output) or EXPORTS / f"{source.stem}.onnx"
    module_file = module.rpartition(":")[0] if module else None
    check_outputs([path], _files_among(source, cfg, module_file, spec, names))
    settings = {} if spec is None else _settings(spec)
    hints = Hints(optional_path(cfg), dialect, module, settings, _class_names(names))
    with reporting(verbose) as notes:
        found, error = write_export(
            lambda: read_checkpoint(source, hints),
            settings,
            hints.names,
            path,
            optional_path(calib),
        )
    recipe = found.encoding.describe_input(), found.encoding.describe_output()
    return ExportResult(
        path, found.dialect, error, found.assumptions, found.spec, *recipe, tuple(notes)
    )


def export_module(
    module: nn.Module,
    spec: PathLike | Mapping[str, Any],
    path: PathLike,
    *,
    names: PathLike | Sequence[str] | None = None,
    calib: PathLike | None = None,
    verbose: bool = False,
) -> Path:
    """Write a checked export of `module`, which is left as it was, and return its path.

    Args:
        module: takes one normalised NCHW image and returns one tensor, not yet decoded.
        spec: a spec file, or a mapping with the same keys.
        path: the `.onnx` file to write.
        names: the classes in the order of the outputs, or a file that lists them. By default,
            class_0, class_1 and so on.
        calib: a folder or list of images, to store an INT8 calibration in the export.
        verbose: show progress and remarks on stderr.
    """
    _require_packages()
    from torch import nn

    from yolo_edge.checkpoints.user_module import check_complete, cpu_copy, describe_module
    from yolo_edge.export.pipeline import write_export

    if not isinstance(module, nn.Module):
        raise InputError(f"module is a {type(module).__name__}; it must be a torch.nn.Module.")
    check_outputs([Path(path)], _files_among(spec, names))
    settings = _settings(spec)
    check_complete(settings)
    with reporting(verbose):
        write_export(
            lambda: describe_module(cpu_copy(module), settings),
            settings,
            _class_names(names),
            Path(path),
            optional_path(calib),
        )
    return Path(path)


def _require_packages() -> None:
    for package in PACKAGES:
        require(package, "export")


def _files_among(*options: object) -> list[Path]:
    return [Path(option) for option in options if isinstance(option, (str, os.PathLike))]


def _settings(spec: PathLike | Mapping[str, Any]) -> dict[str, Any]:
    from yolo_edge.checkpoints.spec_file import read_spec

    return read_spec(spec)


def _class_names(names: PathLike | Sequence[str] | None) -> tuple[str, ...] | None:
    from yolo_edge.datasets.names import ordered_names, read_names

    if isinstance(names, (str, os.PathLike)):
        return read_names(Path(names))
    return None if names is None else ordered_names(names, "`names`")
