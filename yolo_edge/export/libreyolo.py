"""LibreYOLO's checkpoints: Darknet's 2016 networks, with two boxes a cell."""

from __future__ import annotations

from typing import Any, Mapping

from yolo_edge.errors import ModelError
from yolo_edge.export.checkpoint import Checkpoint
from yolo_edge.export.darknet_state import adopt_darknet_state
from yolo_edge.models import zoo
from yolo_edge.models.checkpoint import spec_for
from yolo_edge.models.network import Network

PREFIX = "yolo1."
SIDE, BOXES = 7, 2
LOCAL_LAYER = "layers.28"


def is_libreyolo(content: Mapping[str, Any]) -> bool:
    state = content.get("model")
    return isinstance(state, Mapping) and f"{PREFIX}layers.0.conv.weight" in state


def read_libreyolo(content: Mapping[str, Any]) -> Checkpoint:
    state = {key.replace(PREFIX, "", 1): value for key, value in content["model"].items()}
    is_deep = f"{LOCAL_LAYER}.weight" in state
    if is_deep:
        weight = state.pop(f"{LOCAL_LAYER}.weight")  # (positions, filters, taps)
        state[f"{LOCAL_LAYER}.conv.weight"] = weight.reshape(-1, weight.shape[2], 1, 1)
        state[f"{LOCAL_LAYER}.conv.bias"] = state.pop(f"{LOCAL_LAYER}.bias").T.flatten()
    outputs = len(state[f"layers.{30 if is_deep else 14}.linear.weight"])
    classes = outputs // SIDE**2 - 5 * BOXES
    architecture = (zoo.yolov1_2016 if is_deep else zoo.fast_yolo_2016)(SIDE, BOXES, classes)

    stored = content.get("names") or [f"class_{index}" for index in range(classes)]
    numbered = stored.items() if isinstance(stored, Mapping) else enumerate(stored)
    by_index = {int(index): str(name) for index, name in numbered}
    if sorted(by_index) != list(range(classes)):
        raise ModelError(
            f"The checkpoint's {len(by_index)} names are not numbered 0 to {classes - 1}, as its "
            "last layer's classes are. Correct its `names`."
        )
    spec = spec_for(architecture, tuple(by_index[index] for index in range(classes)), "pillow")
    network = Network.without_weights(architecture)
    adopt_darknet_state(network, state)
    assumptions = () if content.get("names") else ("numbered class names; the file has none",)
    return Checkpoint(network, spec, "LibreYOLO", assumptions)
