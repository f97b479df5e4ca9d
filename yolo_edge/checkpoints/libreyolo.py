"""LibreYOLO's checkpoints: Darknet's 2016 networks, with two boxes a cell."""

from __future__ import annotations

from dataclasses import replace

from yolo_edge.checkpoints.checkpoint import Checkpoint, darknet_encoding
from yolo_edge.checkpoints.darknet_state import adopt_darknet_state
from yolo_edge.checkpoints.state import State
from yolo_edge.models import zoo
from yolo_edge.models.architecture import Convolution, Layer, Local
from yolo_edge.models.network import Network

NAME = "LibreYOLO"
PREFIX = "yolo1."
SIGNATURE = (f"{PREFIX}layers.0.conv.weight",)
SIDE, BOXES = 7, 2
LOCAL_LAYER = "layers.28"


def read_libreyolo(stored: State) -> Checkpoint:
    state = {key.replace(PREFIX, "", 1): value for key, value in stored.items()}
    is_deep = f"{LOCAL_LAYER}.weight" in state
    outputs = len(state[f"layers.{30 if is_deep else 14}.linear.weight"])
    classes = outputs // SIDE**2 - 5 * BOXES
    architecture = (zoo.yolov1_2016 if is_deep else zoo.fast_yolo_2016)(SIDE, BOXES, classes)
    layers = tuple(_as_wide_as_stored(*entry, state) for entry in enumerate(architecture.layers))
    if is_deep:
        weight = state.pop(f"{LOCAL_LAYER}.weight")  # (positions, filters, taps)
        state[f"{LOCAL_LAYER}.conv.weight"] = weight.reshape(-1, weight.shape[2], 1, 1)
        state[f"{LOCAL_LAYER}.conv.bias"] = state.pop(f"{LOCAL_LAYER}.bias").T.flatten()
    network = Network.without_weights(replace(architecture, layers=layers))
    adopt_darknet_state(network, state)
    return Checkpoint(network, darknet_encoding(architecture, "pillow"), NAME)


def _as_wide_as_stored(index: int, layer: Layer, state: State) -> Layer:
    if isinstance(layer, Convolution):
        return replace(layer, filters=len(state[f"layers.{index}.conv.weight"]))
    if isinstance(layer, Local):
        return replace(layer, filters=len(state[f"layers.{index}.bias"]))
    return layer
