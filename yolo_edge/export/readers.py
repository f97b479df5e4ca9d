"""Telling what a file is from its content, and handing it to the right reader."""

from __future__ import annotations

import pickle
import warnings
from pathlib import Path
from typing import Any, Mapping

import torch

from yolo_edge.errors import ModelError
from yolo_edge.export.checkpoint import Checkpoint
from yolo_edge.export.darknet import read_darknet
from yolo_edge.export.libreyolo import is_libreyolo, read_libreyolo
from yolo_edge.models.checkpoint import FORMAT, restore_checkpoint

TORCH_SIGNATURES = (
    b"PK\x03\x04",
    b"\x80\x02\x8a\x0a\x6c\xfc",
)  # the zip format, and the one before
NOT_WEIGHTS = {
    (
        b"<!doctype",
        b"<html",
        b"<?xml",
    ): "a web page. Download the weights again, from a direct link",
    (b"version https://git-lfs",): "a Git LFS pointer. Run `git lfs pull` to get the weights",
}


def read_checkpoint(path: Path, cfg: Path | None = None) -> Checkpoint:
    if not path.is_file():
        raise ModelError(f"{path} is not a file. Name a Darknet .weights or a PyTorch .pt file.")
    with path.open("rb") as file:
        start = file.read(256)
    if not start:
        raise ModelError(f"{path} is empty. Copy or download it again.")
    for signatures, verdict in NOT_WEIGHTS.items():
        if start.lstrip().lower().startswith(signatures):
            raise ModelError(f"{path} is {verdict}.")
    if path.suffix.lower() == ".onnx":
        raise ModelError(f"{path} is an ONNX file. Export takes the checkpoint that it came from.")
    if not start.startswith(TORCH_SIGNATURES):
        return read_darknet(path, cfg)
    if cfg is not None:
        raise ModelError(
            f"{path} is a PyTorch checkpoint, and --cfg is for Darknet's. Leave it out."
        )
    return _read_torch(path)


def _read_torch(path: Path) -> Checkpoint:
    content = _load_tensors(path)
    try:
        if isinstance(content, Mapping) and content.get("format") == FORMAT:
            return Checkpoint(*restore_checkpoint(content), "yolo-edge")
        if isinstance(content, Mapping) and is_libreyolo(content):
            return read_libreyolo(content)
    except ModelError as error:
        raise ModelError(f"{path}: {error}") from error
    except (LookupError, TypeError, ValueError, AttributeError, RuntimeError) as error:
        raise ModelError(
            f"{path} lacks part of its layout, or has changed it ({error!r}). "
            "Use the checkpoint as its project saved it."
        ) from error
    raise ModelError(
        f"{path} is a PyTorch file, but not a YOLOv1 checkpoint that yolo-edge knows. "
        "Use one saved by LibreYOLO, or Darknet's .weights."
    )


def _load_tensors(path: Path) -> Any:
    try:
        with path.open("rb") as file, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return torch.load(file, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise ModelError(
            f"{path} holds Python objects, and loading them could run code. Where it was trained, "
            "save only tensors and plain values: model.state_dict(), not the model."
        ) from error
    except MemoryError:
        raise
    except Exception as error:  # a damaged archive can fail anywhere in torch's loader
        raise ModelError(f"{path} is cut short or damaged. Copy or download it again.") from error
