"""Darknet's batch norm in torch's terms."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from yolo_edge.errors import ModelError
from yolo_edge.models.network import Network

DARKNET_EPSILON = 1e-6


def adopt_darknet_state(
    network: Network, state: dict[str, Tensor], standard_batch_norm: bool = False
) -> None:
    """Darknet divides by sqrt(var) + 1e-6 and torch by sqrt(var + eps); the scale makes it up."""
    network.adopt(state)
    for name, norm in network.named_modules():
        if not isinstance(norm, (nn.BatchNorm1d, nn.BatchNorm2d)):
            continue
        variance = network.get_buffer(f"{name}.running_var")
        if (variance < 0).any():
            raise ModelError(
                f"{name} has a negative variance, so these weights are not for this network. "
                "Check the cfg, and that the file is undamaged."
            )
        if not standard_batch_norm:
            with torch.no_grad():
                norm.weight.mul_((variance + norm.eps).sqrt() / (variance.sqrt() + DARKNET_EPSILON))
