"""A YOLOv1 network in torch."""

from __future__ import annotations

import math
from typing import Mapping, NamedTuple

import torch
from torch import Tensor, nn

from yolo_edge.errors import ModelError
from yolo_edge.models.architecture import Architecture, output_count
from yolo_edge.models.layers import Shape, build_layer

MAX_PARAMETERS = 500_000_000  # an ONNX file holds 2 GB; the paper's YOLO has 272 million
MAX_ACTIVATIONS = 1 << 28


class Prediction(NamedTuple):
    boxes: Tensor  # (N, S, S, B, 4): x and y within the cell, then w and h or their roots
    confidences: Tensor  # (N, S, S, B)
    classes: Tensor  # (N, S, S, C)


class Network(nn.Module):
    """Takes RGB in 0..1, NCHW, and gives the canonical grid (see `ModelSpec`)."""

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
        """A network with shapes and no storage, for `adopt` to fill."""
        with torch.device("meta"):
            network = cls(architecture)
        count = sum(parameter.numel() for parameter in network.parameters())
        if count > MAX_PARAMETERS:
            raise ModelError(f"The network has {count:,} weights; the limit is {MAX_PARAMETERS:,}.")
        return network.eval()

    def stored_shapes(self) -> dict[str, Shape]:
        return {
            key: tuple(tensor.shape)
            for key, tensor in self.state_dict().items()
            if tensor.is_floating_point()
        }

    def adopt(self, state: Mapping[str, Tensor]) -> Network:
        """Take the tensors of `state` as weights, without copying. They must fit exactly."""
        wanted = self.stored_shapes()
        floats = {k: v.float() for k, v in state.items() if not k.endswith("num_batches_tracked")}
        for key in {**wanted, **floats}:
            found = tuple(floats[key].shape) if key in floats else None
            if found != wanted.get(key):
                raise ModelError(
                    f"The weights do not fit the network: {key} should be "
                    f"{wanted.get(key, 'absent')} and is {found or 'absent'}. "
                    "Check that the checkpoint is whole and its network unmodified."
                )
            if not all(extreme.isfinite() for extreme in (floats[key].min(), floats[key].max())):
                raise ModelError(
                    f"{key} holds NaN or infinity, so training diverged. Use an earlier checkpoint."
                )
        counters = {key: torch.tensor(0) for key in self.state_dict().keys() - wanted.keys()}
        self.load_state_dict({**floats, **counters}, assign=True)
        return self

    def predict(self, image: Tensor) -> Prediction:
        """Split the last layer's three blocks: classes, confidences, boxes."""
        net = self.architecture
        outputs = self.layers(image).flatten(1)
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
        return canonical_grid(self.predict(image), self.architecture.root_sizes)


def canonical_grid(prediction: Prediction, root_sizes: bool) -> Tensor:
    centres, sizes = prediction.boxes[..., :2], prediction.boxes[..., 2:]
    if root_sizes:
        sizes = sizes * sizes
    boxes = torch.cat([centres, sizes, prediction.confidences.unsqueeze(4)], dim=4)
    return torch.cat([boxes.flatten(3), prediction.classes], dim=3)
