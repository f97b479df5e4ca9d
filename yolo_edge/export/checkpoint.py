"""What every reader returns."""

from __future__ import annotations

from typing import NamedTuple

from torch import nn

from yolo_edge.spec import ModelSpec


class Checkpoint(NamedTuple):
    module: nn.Module  # RGB in 0..1, NCHW, to the canonical grid
    spec: ModelSpec
    dialect: str
    assumptions: tuple[str, ...] = ()
