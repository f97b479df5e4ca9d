"""A network that the user's own code defines."""

from __future__ import annotations

import copy
import runpy
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any, Mapping

from torch import nn

from yolo_edge.checkpoints.checkpoint import Checkpoint
from yolo_edge.checkpoints.encoding import Encoding
from yolo_edge.checkpoints.spec_file import ARGUMENTS
from yolo_edge.checkpoints.state import find_network, state_dicts, unwrapped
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


def check_complete(settings: Mapping[str, Any]) -> None:
    missing = [key for key in REQUIRED_KEYS if key not in settings]
    if missing:
        raise InputError(
            f"Your own network needs a spec that gives {', '.join(missing)}: its weights cannot "
            "tell them. Add them to the --spec file; export/own_module.yaml is an example."
        )


def cpu_copy(module: nn.Module) -> nn.Module:
    while isinstance(module, (nn.DataParallel, nn.parallel.DistributedDataParallel)):
        module = module.module
    module = getattr(module, "_orig_mod", module)  # torch.compile's wrapper cannot be traced
    copied = copy.deepcopy(module).cpu()
    adopt_weights({"": copied}, copied.state_dict())
    return copied


def describe_module(network: nn.Module, settings: Mapping[str, Any]) -> Checkpoint:
    encoding = Encoding(settings["resize"], settings["order"])
    return Checkpoint(network, encoding, type(network).__name__, assumptions=dict(DEFAULTS))


def read_into_module(content: Any, reference: str, settings: Mapping[str, Any]) -> Checkpoint:
    network = _instantiate(reference, settings.get(ARGUMENTS, {}))
    keys = [key for key in network.state_dict() if not key.endswith(COUNTER)]
    if not keys:
        raise InputError(f"{reference} has no weights. Name the network's class.")
    found = find_network(content, [unwrapped(key) for key in keys])
    # With no match, the largest candidate gives the message that names a missing key.
    state = found.state if found else max((s for _, s in state_dicts(content)), key=len, default={})
    own_keys = {unwrapped(key): key for key in keys}
    fix = f"Check {reference}, and its `{ARGUMENTS}` in the spec."
    adopt_weights({"": network}, {own_keys.get(key, key): state[key] for key in state}, fix)
    return replace(describe_module(network, settings), remarks=found.remarks if found else ())


def _instantiate(reference: str, arguments: Mapping[str, Any]) -> nn.Module:
    file, _, name = reference.rpartition(":")
    if not (name.isidentifier() and Path(file).is_file()):
        raise InputError(
            f"--module is {reference!r}; it must be FILE.py:CLASS, of a file that exists."
        )
    # For the file's neighbours, as python does.
    sys.path.insert(0, str(Path(file).resolve().parent))
    try:
        defined = runpy.run_path(file, run_name=Path(file).stem)
        network = defined[name](**arguments) if name in defined else None
    except (Exception, SystemExit) as error:
        raise InputError(
            f"{reference} failed with {error!r}. The file must import on the CPU; give the "
            f"class's keyword arguments under `{ARGUMENTS}` in the spec."
        ) from error
    if not isinstance(network, nn.Module):
        raise InputError(f"{file} defines no torch.nn.Module named {name}. Check the name.")
    return network
