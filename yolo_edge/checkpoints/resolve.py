"""Settling a checkpoint, the user's spec and the class names into one model."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any, Mapping, NamedTuple

from yolo_edge.checkpoints.canonical import Canonical
from yolo_edge.checkpoints.checkpoint import Checkpoint
from yolo_edge.checkpoints.dialect import OR_MODULE
from yolo_edge.checkpoints.encoding import Encoding
from yolo_edge.checkpoints.spec_file import encoding_keys
from yolo_edge.errors import ModelError
from yolo_edge.spec import VOC_NAMES, ModelSpec

SEPARATORS = re.compile(
    "[,;|\t\uff0c\uff1b\u3001]"
)  # the last three as typed in Chinese and Japanese


class Findings(NamedTuple):
    dialect: str
    spec: ModelSpec
    encoding: Encoding
    assumptions: tuple[str, ...]


def resolve(
    checkpoint: Checkpoint, settings: Mapping[str, Any], names: tuple[str, ...] | None
) -> tuple[Canonical, Findings]:
    encoding = replace(checkpoint.encoding, **encoding_keys(settings))
    try:
        model = Canonical(checkpoint.network, encoding)
        names, remarks = _choose_names(checkpoint, names, model.to_grid.classes, encoding.boxes)
    except ModelError as error:
        if not checkpoint.is_guess:
            raise
        raise ModelError(
            f"Its keys are those of {checkpoint.dialect}. {error} {OR_MODULE}"
        ) from error
    model.to_grid.named_classes = len(names)
    assumptions = [text for key, text in checkpoint.assumptions.items() if key not in settings]
    assumed = (*checkpoint.remarks, *assumptions, *remarks)
    spec = encoding.model_spec(model.to_grid.side, names)
    return model, Findings(checkpoint.dialect, spec, encoding, assumed)


def numbered_names(count: int) -> tuple[str, ...]:
    return tuple(f"class_{index}" for index in range(count))


def _choose_names(
    checkpoint: Checkpoint, given: tuple[str, ...] | None, classes: int, boxes: int
) -> tuple[tuple[str, ...], list[str]]:
    names = given or checkpoint.names
    if names is None:
        is_voc = checkpoint.voc_order and classes == len(VOC_NAMES)
        names = VOC_NAMES if is_voc else numbered_names(classes)
        kind = "VOC's" if is_voc else "numbered"
        return names, [f"{kind} class names; the file has none, and --names gives others"]
    if len(names) > classes or (len(names) < classes and not given):
        raise ModelError(
            f"There are {len(names)} class names, but with B={boxes} the network has {classes} "
            "classes. Give the right ones with --names, or `boxes` with --spec."
        )
    if len(names) < classes:
        _refuse_joined_names(names, classes)
        return names, [
            f"the last {classes - len(names)} of the network's {classes} classes are unused"
        ]
    return names, []


def _refuse_joined_names(names: tuple[str, ...], classes: int) -> None:
    """With too few names, several typed as one would silently drop the other classes."""
    for name in names:
        # A lone name of two words, such as "traffic light", is more likely one class than two.
        has_many_words = len(names) == 1 and len(name.split()) >= min(classes, 3)
        if has_many_words or SEPARATORS.search(name):
            raise ModelError(
                f"The class name {name[:200]!r} looks like several, and there are only "
                f"{len(names)} for the network's {classes} classes. Put each name on a line of "
                "its own. If it is one name, join its words with underscores."
            )
