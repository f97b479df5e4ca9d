"""What learns, and how fast."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import nn

from yolo_edge.models.network import Network

TUNED_LAYERS = 4
WEIGHT_DECAY, MOMENTUM = 5e-4, 0.9
WARM_UP = 0.03  # of the steps
# The paper's 75, 30 and 30 epochs, each at a tenth of the rate before.
DECAYS = (75 / 135, 105 / 135)


class Recipe(NamedTuple):
    epochs: int
    batch: int
    rate: float
    augmented: float  # the share of the images
    is_gentle: bool  # Adam on the last layers, with batch norm frozen; else SGD on them all


# The paper's rate is 0.01 for a batch of 64.
FROM_NOTHING = Recipe(epochs=135, batch=16, rate=2.5e-3, augmented=1, is_gentle=False)
FINE_TUNING = Recipe(epochs=30, batch=8, rate=2e-5, augmented=0.5, is_gentle=True)


def make_optimizer(network: Network, recipe: Recipe) -> torch.optim.Optimizer:
    if not recipe.is_gentle:
        return torch.optim.SGD(network.parameters(), recipe.rate, MOMENTUM, 0, WEIGHT_DECAY)
    weighted = [layer for layer in network.layers if list(layer.parameters())]
    for layer in weighted[:-TUNED_LAYERS]:
        layer.requires_grad_(False)
    learning = [parameter for parameter in network.parameters() if parameter.requires_grad]
    return torch.optim.Adam(learning, recipe.rate, fused=True)


def enter_training(network: Network, recipe: Recipe) -> None:
    network.train()
    for module in network.modules():
        if recipe.is_gentle and isinstance(module, (nn.BatchNorm1d, nn.BatchNorm2d)):
            module.eval()


def rate_at(recipe: Recipe, progress: float) -> float:
    """`progress` runs from 0 to 1."""
    warmth = min(0.1 + 0.9 * progress / WARM_UP, 1)
    return recipe.rate * warmth * 0.1 ** sum(progress >= decay for decay in DECAYS)
