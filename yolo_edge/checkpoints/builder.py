"""A network put together layer by layer, with every width taken from the file's tensors."""

from __future__ import annotations

import math
import re

from torch import Tensor, nn

from yolo_edge.checkpoints.state import State
from yolo_edge.errors import ModelError
from yolo_edge.models.weights import CHANGED

STEM_KERNEL = 7  # every project gives this first convolution a stride of 2


class Builder:
    def __init__(self, state: State, pixels_per_cell: int) -> None:
        self.state, self.pixels_per_cell = state, pixels_per_cell
        self.weighted: dict[str, nn.Module] = {}  # by the prefix of their keys
        self.channels = 3
        self.reduction = 1  # input pixels to a position of the feature map
        self.flattened_side: int | None = None

    @property
    def may_halve(self) -> bool:
        return self.reduction < self.pixels_per_cell

    def numbered(self, prefix: str, suffix: str, dimensions: int) -> list[int]:
        """Each i for which `prefix.i` + `suffix` has a weight of so many dimensions."""
        pattern = re.compile(rf"{re.escape(prefix)}\.(\d+){re.escape(suffix)}\.weight")
        matches = (pattern.fullmatch(k) for k, v in self.state.items() if v.ndim == dimensions)
        return sorted(int(match[1]) for match in matches if match)

    def has_norm(self, name: str) -> bool:
        return f"{name}.running_var" in self.state

    def weight(self, name: str) -> Tensor:
        if f"{name}.weight" not in self.state:
            raise changed_network(f"It lacks {name}.weight")
        return self.state[f"{name}.weight"]

    def conv(self, name: str, stride: int = 1, dilation: int = 1) -> nn.Module:
        filters, _, _, size = self.weight(name).shape
        if size % 2 == 0:
            raise changed_network(f"The padding of {name}, a {size}x{size} kernel, is unknown")
        if size == STEM_KERNEL and not self.weighted:
            stride = 2
        padding, bias = dilation * (size // 2), f"{name}.bias" in self.state
        conv = nn.Conv2d(
            self.channels, filters, size, stride, padding, dilation, 1, bias, device="meta"
        )
        self.channels, self.reduction = filters, self.reduction * stride
        return self._add(name, conv)

    def linear(self, name: str) -> nn.Module:
        outputs, inputs = self.weight(name).shape
        if self.flattened_side is None:
            self.flattened_side = max(math.isqrt(inputs // self.channels), 1)
            self.channels *= self.flattened_side**2
        linear = nn.Linear(self.channels, outputs, f"{name}.bias" in self.state, device="meta")
        self.channels = outputs
        return self._add(name, linear)

    def norm(self, name: str) -> nn.Module:
        kind = nn.BatchNorm2d if self.flattened_side is None else nn.BatchNorm1d
        return self._add(name, kind(self.channels, device="meta"))

    def pool(self, size: int = 2, padding: int = 0) -> nn.Module:
        self.reduction *= 2
        return nn.MaxPool2d(size, 2, padding)

    def _add(self, name: str, module: nn.Module) -> nn.Module:
        self.weighted[f"{name}."] = module
        return module


def changed_network(problem: str) -> ModelError:
    return ModelError(f"{problem}. {CHANGED}")
