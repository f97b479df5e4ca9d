"""Handing a file to the reader that recognises it."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Mapping

from yolo_edge.artifact.checkpoint import FORMAT, StoredCheckpoint
from yolo_edge.artifact.record import is_onnx
from yolo_edge.checkpoints import libreyolo
from yolo_edge.checkpoints.checkpoint import Checkpoint, darknet_encoding
from yolo_edge.checkpoints.darknet import read_darknet
from yolo_edge.checkpoints.dialect import OR_MODULE, Dialect
from yolo_edge.checkpoints.dialects import known_dialects
from yolo_edge.checkpoints.loading import is_torch_file, load_tensors
from yolo_edge.checkpoints.native import restore_checkpoint
from yolo_edge.checkpoints.spec_file import ARGUMENTS
from yolo_edge.checkpoints.state import Found, find_network, state_dicts
from yolo_edge.checkpoints.user_module import read_into_module
from yolo_edge.datasets.names import ordered_names
from yolo_edge.errors import InputError, ModelError

DARKNET = "darknet"
NAME_KEYS = ("names", "class_list", "class_names")
IMAGENET_CLASSES = 1000


@dataclass(frozen=True)
class Hints:
    """What the user says about a checkpoint."""

    cfg: Path | None = None
    dialect: str | None = None
    module: str | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)  # from `read_spec`
    names: tuple[str, ...] | None = None
    has_data: bool = False  # labelled images, which can tell the class order

    def __post_init__(self) -> None:
        known = [DARKNET, libreyolo.NAME.lower(), FORMAT, *(d.name for d in known_dialects())]
        if not any(map(self.allows, known)):
            raise InputError(
                f"--dialect is {self.dialect!r}; it must be one of {', '.join(known)}."
            )
        if self.module and (self.dialect or self.cfg):
            raise InputError(
                "--module describes the network itself. Leave out --dialect and --cfg."
            )
        if not self.module and ARGUMENTS in self.settings:
            raise InputError(f"The spec's `{ARGUMENTS}` are for a class. Name it with --module.")

    def allows(self, dialect: str) -> bool:
        return dialect.lower().startswith((self.dialect or "").lower())


def read_checkpoint(path: Path, hints: Hints) -> Checkpoint:
    if is_onnx(path) and path.is_file() and not is_torch_file(path):
        if hints.module or hints.dialect or hints.cfg:
            raise ModelError(f"{path} is an ONNX file. Leave out --module, --dialect and --cfg.")
        from yolo_edge.checkpoints.foreign_onnx import read_onnx

        return read_onnx(path, hints.settings)
    if not is_torch_file(path):
        if hints.module or not hints.allows(DARKNET):
            raise ModelError(
                f"{path} is not a PyTorch or safetensors file. If it is Darknet's, leave out "
                "--module and --dialect."
            )
        return read_darknet(path, hints.cfg)
    if hints.cfg is not None:
        raise ModelError(
            f"{path} is a PyTorch checkpoint, and --cfg is for Darknet's. Leave it out."
        )
    content = load_tensors(path)
    try:
        checkpoint = _recognise(content, hints)
        if hints.names is None and checkpoint.names is None:
            checkpoint = replace(checkpoint, names=_stored_names(content))
    except InputError as error:
        raise ModelError(f"{path}: {error}") from error
    except (
        LookupError,
        TypeError,
        ValueError,
        AttributeError,
        ArithmeticError,
        RuntimeError,
    ) as error:
        raise ModelError(
            f"{path} lacks part of its layout, or has changed it ({error!r}). "
            "Use the checkpoint as its project saved it, or its own code with --module."
        ) from error
    if not hints.allows(checkpoint.dialect):
        raise ModelError(
            f"{path} has the keys of {checkpoint.dialect}, not of {hints.dialect}. Leave out "
            "--dialect; --spec changes the encoding."
        )
    return checkpoint


def _recognise(content: Any, hints: Hints) -> Checkpoint:
    if hints.module:
        return read_into_module(content, hints.module, hints.settings)
    if StoredCheckpoint.describes(content):
        network, spec = restore_checkpoint(content)
        encoding = darknet_encoding(network.architecture, spec.resize)
        return Checkpoint(network, encoding, FORMAT, spec.names)
    if found := find_network(content, libreyolo.SIGNATURE):
        return replace(libreyolo.read_libreyolo(found.state), remarks=found.remarks)
    matches = [
        (dialect, found)
        for dialect in known_dialects()
        if (found := find_network(content, dialect.signature))
        and found.state.keys().isdisjoint(dialect.foreign)
    ]
    if not matches:
        raise ModelError(_what_else(content))
    matches = [match for match in matches if hints.allows(match[0].name)] or matches
    fitting = _fitting(matches, hints)
    if len(fitting) > 1:
        choices = " or ".join(f"--dialect {dialect.name}" for dialect, _ in fitting)
        raise ModelError(
            f"Its keys fit more than one network. Say which was trained: {choices}. {OR_MODULE}"
        )
    dialect, checkpoint = fitting[0]
    has_names = hints.has_data or hints.names is not None or _stored_names(content) is not None
    if dialect.needs_names and not has_names:
        raise ModelError(
            f"Its keys are those of {dialect.name}, which {dialect.needs_names}. Give that file "
            f"with --names, or labelled images with --data. {OR_MODULE}"
        )
    return replace(checkpoint, voc_order=checkpoint.voc_order and not dialect.needs_names)


def _fitting(
    matches: list[tuple[Dialect, Found]], hints: Hints
) -> list[tuple[Dialect, Checkpoint]]:
    """Those whose network takes every tensor. If none does, the first one's complaint is raised."""
    fitting, complaints = [], []
    for dialect, found in matches:
        try:
            checkpoint = dialect.read(found.state, hints.settings)
            fitting.append((dialect, replace(checkpoint, remarks=found.remarks)))
        except ModelError as error:
            complaints.append((dialect, error))
    if complaints and not fitting:
        dialect, complaint = complaints[0]
        raise ModelError(f"It has some keys of {dialect.name}. {complaint}") from complaint
    return fitting


def _stored_names(content: Mapping[str, Any]) -> tuple[str, ...] | None:
    key = next((key for key in NAME_KEYS if content.get(key)), None)
    return None if key is None else ordered_names(content[key], f"its `{key}`")


def _what_else(content: Any) -> str:
    state = max((state for _, state in state_dicts(content)), key=len, default=None)
    if state is None:
        return "It is a PyTorch file with no state dict in it. Name the trained weights."
    layers = [(key, tensor) for key, tensor in state.items() if tensor.ndim > 1]
    if any(tensor.ndim == 4 for _, tensor in layers):
        key, last = layers[-1]
        if len(last) == IMAGENET_CLASSES or (last.ndim == 2 and len(last) % 49):
            return (
                f"It looks like an image classifier, not a detector: its last layer, {key!r}, has "
                f"{len(last)} outputs. Name the YOLOv1 checkpoint; if this is it, use --module."
            )
    return (
        f"It is not a YOLOv1 checkpoint that yolo-edge knows: its keys start with "
        f"{next(iter(state))!r}. For any other network, give --module FILE.py:CLASS, with "
        "--spec or --data."
    )
