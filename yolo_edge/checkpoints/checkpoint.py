"""What every reader returns."""

from __future__ import annotations

from dataclasses import dataclass, field, fields

from torch import nn

from yolo_edge.checkpoints.encoding import CLASSES, Encoding
from yolo_edge.models.architecture import Architecture


@dataclass(frozen=True)
class Checkpoint:
    network: nn.Module  # as it was trained: its own input, and its raw output
    encoding: Encoding
    dialect: str
    names: tuple[str, ...] | None = None  # from the file
    voc_order: bool = False  # whether 20 unnamed classes are VOC's
    # What the file cannot tell, each under the spec's key that settles it.
    assumptions: dict[str, str] = field(default_factory=dict)
    remarks: tuple[str, ...] = ()  # assumptions that no key settles
    stated_keys: tuple[str, ...] = tuple(x.name for x in fields(Encoding))  # the rest are blanks
    is_guess: bool = False  # whether only the names of its tensors point to the dialect


def darknet_encoding(net: Architecture, resize: str) -> Encoding:
    return Encoding(
        resize=resize,
        size=(net.width, net.height),
        side=net.side,
        boxes=net.boxes,
        layout="blocks",
        order=(CLASSES, "p", "xywh"),
        softmax=net.softmax,
        sizes="root" if net.root_sizes else "image",
    )
