"""A PyTorch project's checkpoints, described as data."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, Mapping

from torch import nn

from yolo_edge.checkpoints.blocks import Block
from yolo_edge.checkpoints.builder import Builder
from yolo_edge.checkpoints.checkpoint import Checkpoint
from yolo_edge.checkpoints.encoding import Encoding
from yolo_edge.checkpoints.state import State
from yolo_edge.errors import ModelError
from yolo_edge.models.weights import adopt_weights

OR_MODULE = "If it is not that project's network, give its own code with --module."


@dataclass(frozen=True)
class Dialect:
    name: str
    signature: tuple[str, ...]  # keys that, together, only this project's files have
    network: tuple[Block, ...]
    encoding: Encoding
    pixels_per_cell: int = 64
    unused: tuple[str, ...] = ()  # prefixes of keys that the network does not need
    foreign: tuple[str, ...] = ()  # keys that mark another network with the same signature
    voc_order: bool = True  # whether its code puts 20 classes in VOC's order
    needs_names: str | None = None  # why there is no default for the names
    assumptions: Mapping[str, str] = field(default_factory=dict)  # by the spec's key

    def read(self, state: State, settings: Mapping[str, Any]) -> Checkpoint:
        state = {key: value for key, value in state.items() if not key.startswith(self.unused)}
        net = Builder(state, self.pixels_per_cell)
        network = nn.Sequential(*(layer for block in self.network for layer in block.layers(net)))
        adopt_weights(net.weighted, state)
        size = settings.get("size", self.encoding.size)
        if net.flattened_side and "size" not in settings:
            _check_fit(net.flattened_side * net.reduction, size[0])
        assumptions = {
            "order": "the project's own strides, activations and encoding, as the keys are its; "
            "--data checks that, and a network that differs needs --spec or --module",
            "size": f"a {size[0]}x{size[1]} input, the project's default",
            "boxes": f"B={self.encoding.boxes}, the project's default; the rest are classes",
            **self.assumptions,
        }
        encoding = replace(self.encoding, side=net.flattened_side)
        return Checkpoint(
            network, encoding, self.name, None, self.voc_order, assumptions, is_guess=True
        )


def _check_fit(needed: int, default: int) -> None:
    if needed != default:
        raise ModelError(
            f"With its project's strides, this network takes a {needed}-pixel input, not "
            f"{default}. If it was trained so, put `size: {needed}` in a file and give it with "
            "--spec; if its strides were changed, use --module."
        )
