"""Darknet's batch norm in torch's terms."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from yolo_edge.models.weights import adopt_weights

DARKNET_EPSILON = 1e-6


def adopt_darknet_state(
    network: nn.Module, state: dict[str, Tensor], standard_batch_norm: bool = False
) -> None:
    """Darknet divides by sqrt(var) + 1e-6 and torch by sqrt(var + eps); the scale makes it up."""
    adopt_weights({"": network}, state)
    for name, norm in network.named_modules():
        if isinstance(norm, (nn.BatchNorm1d, nn.BatchNorm2d)) and not standard_batch_norm:
            variance = network.get_buffer(f"{name}.running_var")
            with torch.no_grad():
                norm.weight.mul_((variance + norm.eps).sqrt() / (variance.sqrt() + DARKNET_EPSILON))
