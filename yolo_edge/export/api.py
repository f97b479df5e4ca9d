"""`export_checkpoint` and `export_module`: their options. Importing this is quick."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, Mapping, Sequence

from yolo_edge.artifact.workspace import EXPORTS
from yolo_edge.errors import InputError, require
from yolo_edge.export.results import ExportResult
from yolo_edge.files import PathLike, check_outputs, optional_path
from yolo_edge.progress import reporting

if TYPE_CHECKING:
    from torch import nn

    from yolo_edge.export.pipeline import Request

PACKAGES = ("torch", "onnx", "onnxsim", "onnxruntime", "safetensors", "scipy")


def export_checkpoint(
    checkpoint: PathLike,
    output: PathLike | None = None,
    *,
    cfg: PathLike | None = None,
    dialect: str | None = None,
    module: str | None = None,
    spec: PathLike | Mapping[str, Any] | None = None,
    names: PathLike | Sequence[str] | None = None,
    data: PathLike | None = None,
    split: str | None = None,
    calib: PathLike | None = None,
    verbose: bool = False,
) -> ExportResult:
    """Turn a checkpoint into one simplified, checked ONNX file. Its code is never run.

    >>> exported = export_checkpoint("ckpt.pt", calib="calib")

    Args:
        checkpoint: Darknet's `.weights`, a PyTorch or safetensors file, or a YOLOv1 in ONNX.
        output: the `.onnx` file to write. By default, `export/<stem>.onnx`.
        cfg: the Darknet cfg, unless the network is an official one.
        dialect: the project that trained it, where the checkpoint's keys cannot tell.
        module: "FILE.py:CLASS", for any other network. It runs that file.
        spec: a spec file, or a mapping with the same keys. With `module` or an ONNX file, it or
            `data` is needed.
        names: the classes in the order of the outputs, or a file that lists them.
        data: a labelled dataset, on which the spec is proved, or found if it is missing.
        split: of `data`. By default "train", or else "trainval", or else the only one.
        calib: a folder or list of images, to store an INT8 calibration in the export.
        verbose: show progress and remarks on stderr.
    """
    _require_packages()
    from yolo_edge.checkpoints.readers import Hints, read_checkpoint
    from yolo_edge.checkpoints.user_code import file_of
    from yolo_edge.checkpoints.user_module import check_complete
    from yolo_edge.export.pipeline import write_export

    source = Path(checkpoint)
    path = optional_path(output) or EXPORTS / f"{source.stem}.onnx"
    inputs = _files_among(source, cfg, module and file_of(module), spec, names)
    request = _request(path, inputs, spec, names, data, split, calib)
    hints = Hints(
        optional_path(cfg), dialect, module, request.settings, request.names, data is not None
    )
    if module and data is None:
        check_complete(request.settings)  # before any of the user's code is run
    with reporting(verbose) as notes:
        found, error, proof = write_export(lambda: read_checkpoint(source, hints), request)
    recipe = found.encoding.describe_input(), found.encoding.describe_output()
    return ExportResult(
        path, found.dialect, error, found.assumptions, found.spec, *recipe, tuple(notes), proof
    )


def export_module(
    module: nn.Module,
    spec: PathLike | Mapping[str, Any] | None,
    path: PathLike,
    *,
    names: PathLike | Sequence[str] | None = None,
    data: PathLike | None = None,
    split: str | None = None,
    calib: PathLike | None = None,
    verbose: bool = False,
) -> Path:
    """Write a checked export of `module`, which is left as it was, and return its path.

    Args:
        module: takes one normalised NCHW image and returns one tensor, not yet decoded.
        spec: a spec file, or a mapping with the same keys. With `data` it may be None.
        path: the `.onnx` file to write.
        names: the classes in the order of the outputs, or a file that lists them. By default,
            class_0, class_1 and so on.
        data: a labelled dataset, on which the spec is proved, or found if it is missing.
        split: of `data`. By default "train", or else "trainval", or else the only one.
        calib: a folder or list of images, to store an INT8 calibration in the export.
        verbose: show progress and remarks on stderr.
    """
    _require_packages()
    from torch import nn

    from yolo_edge.checkpoints.user_module import cpu_copy, describe_module
    from yolo_edge.export.pipeline import write_export

    if not isinstance(module, nn.Module):
        raise InputError(f"module is a {type(module).__name__}; it must be a torch.nn.Module.")
    request = _request(Path(path), _files_among(spec, names), spec, names, data, split, calib)
    with reporting(verbose):
        write_export(lambda: describe_module(cpu_copy(module)), request)
    return Path(path)


def _request(
    output: Path,
    inputs: list[Path],
    spec: PathLike | Mapping[str, Any] | None,
    names: PathLike | Sequence[str] | None,
    data: PathLike | None,
    split: str | None,
    calib: PathLike | None,
) -> Request:
    from yolo_edge.checkpoints.spec_file import NAMES, read_spec
    from yolo_edge.export.pipeline import Request

    if split is not None and data is None:
        raise InputError("--split needs labels. Add --data.")
    check_outputs([output], inputs)
    settings = {} if spec is None else read_spec(spec)
    classes = _class_names(names) or settings.get(NAMES)
    return Request(
        output, inputs, settings, classes, optional_path(data), split, optional_path(calib)
    )


def _require_packages() -> None:
    for package in PACKAGES:
        require(package, "export")


def _files_among(*options: object) -> list[Path]:
    return [Path(option) for option in options if isinstance(option, (str, os.PathLike))]


def _class_names(names: PathLike | Sequence[str] | None) -> tuple[str, ...] | None:
    from yolo_edge.datasets.names import ordered_names, read_names

    if isinstance(names, (str, os.PathLike)):
        return read_names(Path(names))
    return None if names is None else ordered_names(names, "`names`")
