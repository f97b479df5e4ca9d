"""Finding a network's tensors in whatever a training script wrapped them in."""

from __future__ import annotations

import re
from typing import Any, Dict, Iterator, Mapping, NamedTuple, Sequence

from torch import Tensor

from yolo_edge.errors import ModelError
from yolo_edge.models.weights import CHANGED

State = Dict[str, Tensor]

WRAPPERS = ("module", "_orig_mod")  # DataParallel's and torch.compile's
MAX_KEYS = 100_000


class Found(NamedTuple):
    state: State  # keyed as the network itself would
    remarks: tuple[str, ...]


def unwrapped(key: str) -> str:
    return ".".join(part for part in key.split(".") if part not in WRAPPERS)


def state_dicts(content: Any, depth: int = 2) -> Iterator[tuple[str, State]]:
    """Each mapping of tensors, with where it is."""
    if not isinstance(content, Mapping):
        return
    if len(content) > MAX_KEYS:
        raise ModelError(f"It has over {MAX_KEYS:,} entries, far more than a YOLOv1 has.")
    entries = {key: value for key, value in content.items() if isinstance(key, str)}
    tensors = {unwrapped(k): v for k, v in entries.items() if isinstance(v, Tensor)}
    if tensors:
        yield "", tensors
    for key, value in entries.items() if depth else ():
        yield from ((f"{key}/{place}", state) for place, state in state_dicts(value, depth - 1))


def find_network(content: Any, signature: Sequence[str]) -> Found | None:
    """The tensors of the network that has every key of `signature`, under whatever prefix."""
    copies = [
        (place, prefix, state)
        for place, state in state_dicts(content)
        for prefix in (key[: -len(signature[0])] for key in state if key.endswith(signature[0]))
        if prefix[-1:] in ("", ".") and all(prefix + key in state for key in signature)
    ]
    if not copies:
        return None
    # An average of the weights is what projects that keep one evaluate.
    place, prefix, state = min(copies, key=lambda copy: not _is_average(copy[0] + copy[1]))
    remarks = []
    if len(copies) > 1:
        where = (place + prefix).rstrip("/.")
        remarks.append(f"the weights under {where!r}, of the {len(copies)} sets in the file")
    networks = tuple(other for _, other, holder in copies if holder is state)
    outside = [key for key in state if not key.startswith(networks)]
    layers = [key for key in outside if key.endswith(".weight") and state[key].ndim > 1]
    if layers:
        raise ModelError(
            f"It has layers outside its network, {prefix!r}, such as {layers[0]!r}. {CHANGED}"
        )
    if outside:
        remarks.append(
            f"{len(outside)} tensors outside {prefix!r} are unused, such as {outside[0]!r}"
        )
    others = tuple(other for other in networks if other != prefix and other.startswith(prefix))
    inside = (key for key in state if key.startswith(prefix) and not key.startswith(others))
    return Found({key[len(prefix) :]: state[key] for key in inside}, tuple(remarks))


def _is_average(name: str) -> bool:
    return "ema" in re.split("[^a-z]", name.lower())
