"""Checking a file's tensors and making them a module's weights."""

from __future__ import annotations

from typing import Mapping

import torch
from torch import Tensor, nn

from yolo_edge.errors import ModelError

MAX_PARAMETERS = 500_000_000  # an ONNX file holds 2 GB; the paper's YOLO has 272 million
COUNTER = "num_batches_tracked"  # unused at inference, and absent from old files
CHANGED = "A changed network needs its own code, with --module."


def check_parameter_count(count: int) -> None:
    if count > MAX_PARAMETERS:
        raise ModelError(f"The network has {count:,} weights; the limit is {MAX_PARAMETERS:,}.")


def adopt_weights(
    modules: Mapping[str, nn.Module], state: Mapping[str, Tensor], fix: str = CHANGED
) -> None:
    """Give each module the tensors under its prefix, without copying. They must fit exactly."""
    wanted = {
        prefix + key: tensor
        for prefix, module in modules.items()
        for key, tensor in module.state_dict().items()
    }
    check_parameter_count(sum(tensor.numel() for tensor in wanted.values()))
    adopted = {
        key: torch.tensor(0)
        if key.endswith(COUNTER)
        else _checked(key, state.get(key), wanted.get(key), fix)
        for key in {**wanted, **state}
    }
    for prefix, module in modules.items():
        module.load_state_dict({k: adopted[prefix + k] for k in module.state_dict()}, assign=True)


def _checked(key: str, found: Tensor | None, wanted: Tensor | None, fix: str) -> Tensor:
    if found is None or wanted is None or _describe(found) != _describe(wanted):
        raise ModelError(
            f"The weights do not fit the network: {key!r} should be {_describe(wanted)} and is "
            f"{_describe(found)}. {fix}"
        )
    if not found.is_floating_point() or not found.numel():
        return found
    values = found.detach().float().contiguous()
    least, most = values.aminmax()
    if not (least.isfinite() and most.isfinite()):
        raise ModelError(
            f"{key} holds NaN or infinity, so training diverged. Use an earlier checkpoint."
        )
    if key.endswith("running_var") and least < 0:
        raise ModelError(
            f"{key} has a negative variance, so these weights are not for this network. "
            "Check that the file is undamaged and, for Darknet, the cfg."
        )
    return values


def _describe(tensor: Tensor | None) -> str:
    if tensor is None:
        return "absent"
    return f"{tuple(tensor.shape)}{'' if tensor.is_floating_point() else ' of integers'}"
