"""Any network and its encoding as one module: RGB in 0..1 in, the canonical grid out."""

from __future__ import annotations

import math

import torch
from torch import Tensor, nn

from yolo_edge.checkpoints.encoding import CLASSES, Encoding
from yolo_edge.errors import ModelError

PARTS = ("xy", "wh", "p")  # of a box, in the canonical order


class Canonical(nn.Module):
    def __init__(self, network: nn.Module, encoding: Encoding) -> None:
        super().__init__()
        self.network, self.encoding = network, encoding
        scale = 255 / encoding.divide_by
        # In this form the gain folds into the first layer.
        self.offset = _per_channel(encoding.mean) / scale
        self.gain = scale / _per_channel(encoding.std)
        self.side, self.classes = _grid_of(self._output_shape(), encoding)
        self.named_classes = self.classes
        self.positions = _positions(encoding, self.side, self.classes)
        self.eval()

    def forward(self, image: Tensor) -> Tensor:
        encoding = self.encoding
        outputs = self.network(self._normalised(image)).reshape(-1)
        centres, sizes, confidences, classes = (
            self._squashed(outputs[self.positions[part]], part) for part in (*PARTS, CLASSES)
        )
        if encoding.centres == "image":
            centres = centres * self.side
        if encoding.sizes != "image":
            sizes = sizes * sizes if encoding.sizes == "root" else sizes / self.side
        boxes = torch.cat([centres, sizes, confidences], dim=2).flatten(1)
        cells = torch.cat([boxes, classes[:, : self.named_classes]], dim=1)
        return cells.reshape(1, self.side, self.side, -1)

    def _normalised(self, image: Tensor) -> Tensor:
        if self.encoding.color == "bgr":
            image = image[:, [2, 1, 0]]
        if any(self.encoding.mean):
            image = image - self.offset
        if self.encoding.divide_by != 255 or set(self.encoding.std) != {1}:
            image = image * self.gain
        return image

    def _squashed(self, values: Tensor, part: str) -> Tensor:
        if self.encoding.has_sigmoid(part if part == CLASSES else part[0]):
            values = values.sigmoid()
        if part == CLASSES and self.encoding.softmax:
            values = values.softmax(1)
        return values.clamp(0, 1) if self.encoding.clamp else values

    def _output_shape(self) -> tuple[int, ...]:
        width, height = self.encoding.size
        try:
            with torch.no_grad():
                output = self.network.eval()(torch.zeros(1, 3, height, width))
        except MemoryError:
            raise
        except Exception as error:  # a user's module can raise anything
            raise ModelError(
                f"The network fails on a {width}x{height} input on the CPU ({error!r}). "
                "Check `size` in the spec."
            ) from error
        if not isinstance(output, Tensor):
            raise ModelError(
                f"The network gives a {type(output).__name__}. Wrap it so that it returns one "
                "tensor: the last layer's output, before any decoding."
            )
        return tuple(output.shape)


def _per_channel(values: tuple[float, float, float]) -> Tensor:
    return torch.tensor(values, dtype=torch.float32).reshape(1, 3, 1, 1)


def _grid_of(shape: tuple[int, ...], encoding: Encoding) -> tuple[int, int]:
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


def _positions(encoding: Encoding, side: int, classes: int) -> dict[str, Tensor]:
    """Where each part is in the flat output, as (cells, boxes, fields) or (cells, classes)."""
    cells = side * side
    widths = [classes if g == CLASSES else encoding.boxes * len(g) for g in encoding.order]
    flat = torch.arange(cells * sum(widths))
    if encoding.layout == "blocks":
        groups = torch.split(flat, [cells * width for width in widths])
    else:
        table = (
            flat.reshape(-1, cells).T if encoding.layout == "planes" else flat.reshape(cells, -1)
        )
        groups = torch.split(table, widths, dim=1)
    found = {}
    for group, places in zip(encoding.order, groups):
        if group == CLASSES:
            found[group] = places.reshape(cells, classes).contiguous()
        else:
            found.update(zip(group, places.reshape(cells, encoding.boxes, -1).unbind(2)))
    parts = {part: torch.stack([found[field] for field in part], dim=2) for part in PARTS}
    return {**parts, CLASSES: found[CLASSES]}
