"""Each layer of an architecture as a torch module, with Darknet's arithmetic."""

from __future__ import annotations

import math
from collections import OrderedDict
from functools import partial
from typing import Callable, Tuple

from torch import Tensor, nn
from torch.nn import functional

from yolo_edge.errors import ModelError
from yolo_edge.models.architecture import (
    Centre,
    Connected,
    Convolution,
    Dropout,
    Layer,
    Local,
    MaxPool,
)

Shape = Tuple[int, ...]  # (channels, height, width), or (features,) after a connected layer

ACTIVATIONS: dict[str, Callable[[], nn.Module]] = {
    "leaky": partial(nn.LeakyReLU, 0.1),
    "linear": nn.Identity,
    "logistic": nn.Sigmoid,
    "relu": nn.ReLU,
    "tanh": nn.Tanh,
}


def build_layer(layer: Layer, shape: Shape) -> tuple[nn.Module, Shape]:
    """The module for `layer` on an input of `shape`, and the shape that it gives."""
    if isinstance(layer, Dropout):
        return nn.Dropout(layer.probability), shape
    if isinstance(layer, Centre):
        return CentreInput(), shape
    if isinstance(layer, Connected):
        linear = nn.Linear(math.prod(shape), layer.outputs, bias=not layer.batch_norm)
        block = _block(layer, nn.BatchNorm1d(layer.outputs), flatten=nn.Flatten(), linear=linear)
        return block, (layer.outputs,)
    if isinstance(layer, MaxPool):
        positions = _positions(layer, shape, layer.total_padding)
        return _max_pool(layer, shape, positions), (shape[0], *positions)
    positions = _positions(layer, shape, 2 * layer.padding)
    if isinstance(layer, Local):
        return LocallyConnected(layer, shape, positions), (layer.filters, *positions)
    conv = nn.Conv2d(
        shape[0], layer.filters, layer.size, layer.stride, layer.padding, bias=not layer.batch_norm
    )
    return _block(layer, nn.BatchNorm2d(layer.filters), conv=conv), (layer.filters, *positions)


class CentreInput(nn.Module):
    def forward(self, image: Tensor) -> Tensor:
        return (image - 0.5) * 2  # in this order, export folds the product into the next layer


class LocallyConnected(nn.Module):
    """Runs as a 1x1 convolution with a group per position."""

    def __init__(self, layer: Local, shape: Shape, positions: Shape) -> None:
        super().__init__()
        self.layer = layer
        channels, self.height, self.width = shape
        self.rows, self.columns = positions
        groups = self.rows * self.columns
        inputs = groups * channels * layer.size**2
        self.conv = nn.Conv2d(inputs, groups * layer.filters, 1, groups=groups)
        self.activation = ACTIVATIONS[layer.activation]()

    def patches(self, features: Tensor) -> Tensor:
        """(images, positions, channels x taps)."""
        layer = self.layer
        return functional.unfold(features, layer.size, 1, layer.padding, layer.stride).mT

    def forward(self, features: Tensor) -> Tensor:
        patches = self.patches(features).reshape(len(features), -1, 1, 1)
        outputs: Tensor = self.activation(self.conv(patches))
        return outputs.reshape(-1, self.rows, self.columns, self.layer.filters).permute(0, 3, 1, 2)


class PaddedMaxPool(nn.Module):
    """Pooling whose windows pass the edges unevenly, which torch's cannot express."""

    def __init__(self, layer: MaxPool, padding: list[int]) -> None:
        super().__init__()
        self.layer, self.padding = layer, padding

    def forward(self, features: Tensor) -> Tensor:
        # A repeated edge never changes a maximum and, unlike minus infinity, survives INT8.
        padded = functional.pad(features, self.padding, mode="replicate")
        return functional.max_pool2d(padded, self.layer.size, self.layer.stride)


def _block(layer: Convolution | Connected, norm: nn.Module, **parts: nn.Module) -> nn.Module:
    if layer.batch_norm:
        parts["bn"] = norm
    return nn.Sequential(OrderedDict(parts, activation=ACTIVATIONS[layer.activation]()))


def _max_pool(layer: MaxPool, shape: Shape, positions: Shape) -> nn.Module:
    before = layer.total_padding // 2
    below, right = (
        max(0, (count - 1) * layer.stride + layer.size - before - extent)
        for count, extent in zip(positions, shape[1:])
    )
    if before or below or right:
        return PaddedMaxPool(layer, [before, right, before, below])
    return nn.MaxPool2d(layer.size, layer.stride)


def _positions(layer: Convolution | Local | MaxPool, shape: Shape, total_padding: int) -> Shape:
    if len(shape) != 3 or min(shape[1:]) + total_padding < layer.size:
        raise ModelError(f"{layer} cannot take an input of shape {shape}. Check the layer order.")
    return tuple((extent + total_padding - layer.size) // layer.stride + 1 for extent in shape[1:])
