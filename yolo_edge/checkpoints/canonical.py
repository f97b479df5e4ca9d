"""Any network and its encoding as one module: RGB in 0..1 in, the canonical grid out."""

from __future__ import annotations

import math
from functools import lru_cache

import torch
from torch import Tensor, nn

from yolo_edge.checkpoints.encoding import CLASSES, Encoding
from yolo_edge.checkpoints.trial_run import output_shape
from yolo_edge.errors import ModelError

PARTS = ("xy", "wh", "p")  # of a box, in the canonical order


class Canonical(nn.Module):
    def __init__(self, network: nn.Module, encoding: Encoding) -> None:
        super().__init__()
        self.network, self.normalise = network, Normalise(encoding)
        self.to_grid = ToGrid(encoding, output_shape(network, encoding.size))
        self.eval()

    def forward(self, image: Tensor) -> Tensor:
        return self.to_grid(self.network(self.normalise(image)))


class Normalise:
    """RGB in 0..1 as the network's own input."""

    def __init__(self, encoding: Encoding) -> None:
        self._encoding, scale = encoding, 255 / encoding.divide_by
        # In this form the gain folds into the first layer.
        self._offset = _per_channel(encoding.mean) / scale
        self._gain = scale / _per_channel(encoding.std)

    def __call__(self, image: Tensor) -> Tensor:
        if self._encoding.color == "bgr":
            image = image[:, [2, 1, 0]]
        if any(self._encoding.mean):
            image = image - self._offset
        if self._encoding.divide_by != 255 or set(self._encoding.std) != {1}:
            image = image * self._gain
        return image


class ToGrid:
    """The network's own output, of `shape`, as the canonical grid."""

    def __init__(self, encoding: Encoding, shape: tuple[int, ...]) -> None:
        self._encoding, self.shape = encoding, shape
        self.side, self.classes = grid_of(shape, encoding)
        self.named_classes = self.classes
        counts = self.side, encoding.boxes, self.classes
        self._positions = positions(encoding.layout, encoding.order, *counts)

    def __call__(self, output: Tensor) -> Tensor:
        centres, sizes, confidences, classes = self.parts(output.reshape(-1))
        boxes = torch.cat([centres, sizes, confidences], dim=2).flatten(1)
        cells = torch.cat([boxes, classes[:, : self.named_classes]], dim=1)
        return cells.reshape(1, self.side, self.side, -1)

    def parts(self, outputs: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Of one flat output, or of several side by side: an image for each last index."""
        encoding = self._encoding
        centres, sizes, confidences, classes = (
            self._squashed(outputs[self._positions[part]], part) for part in (*PARTS, CLASSES)
        )
        if encoding.centres == "image":
            centres = centres * self.side
        if encoding.sizes.startswith("root"):
            sizes = sizes * sizes
        if encoding.sizes.startswith("exp"):
            sizes = sizes.exp()
        if encoding.sizes.endswith("cell"):
            sizes = sizes / self.side
        return centres, sizes, confidences, classes

    def _squashed(self, values: Tensor, part: str) -> Tensor:
        if self._encoding.has_sigmoid(part if part == CLASSES else part[0]):
            values = values.sigmoid()
        if part == CLASSES and self._encoding.softmax:
            values = values.softmax(1)
        return values.clamp(0, 1) if self._encoding.clamp else values


def _per_channel(values: tuple[float, float, float]) -> Tensor:
    return torch.tensor(values, dtype=torch.float32).reshape(1, 3, 1, 1)


def grid_of(shape: tuple[int, ...], encoding: Encoding) -> tuple[int, int]:
    """S and C, for an output of `shape`."""
    side, layout = encoding.side, encoding.layout
    if len(shape) == 4 and layout != "blocks":
        extents = shape[2:] if layout == "planes" else shape[1:3]
        if extents[0] != extents[1] or side not in (None, extents[0]):
            wanted = "(1, 5B+C, S, S)" if layout == "planes" else "(1, S, S, 5B+C)"
            raise ModelError(
                f"The network gives {shape}, but layout `{layout}` is {wanted}"
                f"{f' with S={side}' if side else ''}. Correct `layout`, `side` or `size` in "
                "the spec."
            )
        side = extents[0]
    if side is None:
        raise ModelError(
            f"The network gives {shape}, which does not show S. Add `side` to the spec."
        )
    per_cell, spare = divmod(math.prod(shape), side * side)
    if spare or per_cell <= 5 * encoding.boxes:
        raise ModelError(
            f"The network gives {math.prod(shape)} values, which is not S*S*(5B+C) for S={side} "
            f"and B={encoding.boxes}. Give its `side` and `boxes` with --spec."
        )
    return side, per_cell - 5 * encoding.boxes


@lru_cache(maxsize=64)
def positions(
    layout: str, order: tuple[str, ...], side: int, boxes: int, classes: int
) -> dict[str, Tensor]:
    """Where each part is in the flat output, as (cells, boxes, fields) or (cells, classes)."""
    cells = side * side
    widths = [classes if g == CLASSES else boxes * len(g) for g in order]
    flat = torch.arange(cells * sum(widths))
    if layout == "blocks":
        groups = torch.split(flat, [cells * width for width in widths])
    else:
        table = flat.reshape(-1, cells).T if layout == "planes" else flat.reshape(cells, -1)
        groups = torch.split(table, widths, dim=1)
    found = {}
    for group, places in zip(order, groups):
        if group == CLASSES:
            found[group] = places.reshape(cells, classes).contiguous()
        else:
            found.update(zip(group, places.reshape(cells, boxes, -1).unbind(2)))
    parts = {part: torch.stack([found[field] for field in part], dim=2) for part in PARTS}
    return {**parts, CLASSES: found[CLASSES]}
