"""A network that the user's own code defines."""

from __future__ import annotations

import copy
from dataclasses import replace
from typing import Any, Collection, Mapping

from torch import nn

from yolo_edge.checkpoints.checkpoint import Checkpoint
from yolo_edge.checkpoints.encoding import BOX_FIELDS, CLASSES, Encoding
from yolo_edge.checkpoints.spec_file import ARGUMENTS
from yolo_edge.checkpoints.state import find_network, state_dicts, unwrapped
from yolo_edge.checkpoints.user_code import make_network
from yolo_edge.errors import InputError
from yolo_edge.models.weights import COUNTER, adopt_weights

# A wrong default for any of these would give plausible, wrong boxes.
REQUIRED_KEYS = ("size", "resize", "divide_by", "boxes", "order", "sigmoid", "sizes")
DEFAULTS = {
    "color": "RGB input",
    "mean": "no mean is subtracted",
    "letterbox": "frames are stretched",
    "layout": "the output goes cell by cell",
    "softmax": "no softmax on classes",
    "centres": "x and y are in cells",
}


def missing_keys(settings: Mapping[str, Any], stated: Collection[str]) -> list[str]:
    return [key for key in REQUIRED_KEYS if key not in (*settings, *stated)]


def check_complete(settings: Mapping[str, Any], stated: Collection[str] = ()) -> None:
    if missing := missing_keys(settings, stated):
        raise InputError(
            f"Your own network needs a spec that gives {', '.join(missing)}: its weights cannot "
            "tell them. Give labelled images with --data, and they are found for you. Or add them "
            "to the --spec file; export/own_module.yaml is an example."
        )


def cpu_copy(module: nn.Module) -> nn.Module:
    while isinstance(module, (nn.DataParallel, nn.parallel.DistributedDataParallel)):
        module = module.module
    module = getattr(module, "_orig_mod", module)  # torch.compile's wrapper cannot be traced
    copied = copy.deepcopy(module).cpu()
    adopt_weights({"": copied}, copied.state_dict())
    return copied


def describe_module(
    network: nn.Module, name: str | None = None, size: tuple[int, int] | None = None
) -> Checkpoint:
    """Its encoding is blank, for a spec or a search to fill in."""
    blank = Encoding("opencv", (BOX_FIELDS, CLASSES))
    return Checkpoint(
        network,
        replace(blank, size=size or blank.size),
        name or type(network).__name__,
        assumptions=dict(DEFAULTS),
        stated_keys=("size",) if size else (),
    )


def read_into_module(content: Any, reference: str, settings: Mapping[str, Any]) -> Checkpoint:
    network = make_network(reference, settings.get(ARGUMENTS, {}))
    keys = [key for key in network.state_dict() if not key.endswith(COUNTER)]
    if not keys:
        raise InputError(f"{reference} has no weights. Name the network's class.")
    found = find_network(content, [unwrapped(key) for key in keys])
    # With no match, the largest candidate gives the message that names a missing key.
    state = found.state if found else max((s for _, s in state_dicts(content)), key=len, default={})
    own_keys = {unwrapped(key): key for key in keys}
    fix = f"Check {reference}, and its `{ARGUMENTS}` in the spec."
    adopt_weights({"": network}, {own_keys.get(key, key): state[key] for key in state}, fix)
    return replace(describe_module(network), remarks=found.remarks if found else ())
