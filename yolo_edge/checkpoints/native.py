"""Saving and restoring yolo-edge's own checkpoints."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Mapping

import torch

from yolo_edge.artifact.checkpoint import StoredCheckpoint
from yolo_edge.errors import ModelError
from yolo_edge.models.architecture import Architecture
from yolo_edge.models.network import Network
from yolo_edge.models.weights import adopt_weights
from yolo_edge.spec import ModelSpec
from yolo_edge.staging import staged


def spec_for(architecture: Architecture, names: tuple[str, ...], resize: str) -> ModelSpec:
    net = architecture
    return ModelSpec(net.side, net.boxes, names, net.width, net.height, resize)


def save_checkpoint(network: Network, spec: ModelSpec, path: Path) -> None:
    state = {key: value.cpu().contiguous() for key, value in network.state_dict().items()}
    save_tensors(StoredCheckpoint(spec, network.architecture.to_dict(), state).to_dict(), path)


def save_tensors(content: Mapping[str, Any], path: Path) -> None:
    # Given a path, torch would report a full disk as a failed assertion, with no cause.
    with staged(path) as scratch, scratch.open("wb") as file:
        try:
            torch.save(content, file)
        except RuntimeError as error:
            if isinstance(error.__context__, OSError):
                raise error.__context__ from None
            raise


def restore_checkpoint(content: Mapping[str, Any]) -> tuple[Network, ModelSpec]:
    spec, layers, state = StoredCheckpoint.from_dict(content)
    architecture = Architecture.from_dict(layers)
    if (
        spec != spec_for(architecture, spec.names, spec.resize)
        or spec.classes != architecture.classes
    ):
        raise ModelError("Its spec does not describe its network. Use the checkpoint as saved.")
    network = Network.without_weights(architecture)
    adopt_weights({"": network}, state, "Use the checkpoint as saved.")
    return network, spec
