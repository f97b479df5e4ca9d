"""A YOLOv1 network in torch."""

from __future__ import annotations

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from yolo_edge.errors import ModelError
from yolo_edge.models.architecture import Architecture, output_count
from yolo_edge.models.layers import Shape, build_layer
from yolo_edge.models.weights import check_parameter_count

MAX_ACTIVATIONS = 1 << 28


class Prediction(NamedTuple):
    boxes: Tensor  # (N, S, S, B, 4): x and y within the cell, then w and h or their roots
    confidences: Tensor  # (N, S, S, B)
    classes: Tensor  # (N, S, S, C)


class Network(nn.Module):
    """Takes RGB in 0..1, NCHW, and gives Darknet's three blocks in one row."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        self.layers = nn.Sequential()
        shape: Shape = (3, architecture.height, architecture.width)
        for layer in architecture.layers:
            module, shape = build_layer(layer, shape)
            if math.prod(shape) > MAX_ACTIVATIONS:
                raise ModelError(f"{layer} gives {shape}, over {MAX_ACTIVATIONS:,} values.")
            self.layers.append(module)
        grid = architecture.side, architecture.boxes, architecture.classes
        if math.prod(shape) != output_count(*grid):
            raise ModelError(
                f"The last layer gives {math.prod(shape)} values, but S, B, C = {grid} needs "
                f"{output_count(*grid)}. Correct the output size or the grid."
            )

    @classmethod
    def without_weights(cls, architecture: Architecture) -> Network:
        """A network with shapes and no storage, for `adopt_weights` to fill."""
        with torch.device("meta"):
            network = cls(architecture)
        check_parameter_count(sum(parameter.numel() for parameter in network.parameters()))
        return network.eval()

    def stored_shapes(self) -> dict[str, Shape]:
        return {
            key: tuple(tensor.shape)
            for key, tensor in self.state_dict().items()
            if tensor.is_floating_point()
        }

    def predict(self, image: Tensor) -> Prediction:
        """Split the last layer's three blocks: classes, confidences, boxes."""
        net = self.architecture
        outputs = self(image).float()  # the loss needs more than mixed precision gives
        cells = (-1, net.side, net.side)
        classes_end = net.side**2 * net.classes
        confidences_end = classes_end + net.side**2 * net.boxes
        classes = outputs[:, :classes_end].reshape(*cells, net.classes)
        return Prediction(
            boxes=outputs[:, confidences_end:].reshape(*cells, net.boxes, 4),
            confidences=outputs[:, classes_end:confidences_end].reshape(*cells, net.boxes),
            classes=classes.softmax(3) if net.softmax else classes,
        )

    def forward(self, image: Tensor) -> Tensor:
        outputs: Tensor = self.layers(image).flatten(1)
        return outputs
