"""yolo-edge's own checkpoint: a state dict with its architecture, spec and format version."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path
from typing import Any, Mapping

import torch

from yolo_edge.errors import ModelError
from yolo_edge.models.architecture import Architecture
from yolo_edge.models.network import Network
from yolo_edge.models.weights import adopt_weights
from yolo_edge.spec import ModelSpec
from yolo_edge.staging import staged

FORMAT = "yolo-edge"
FORMAT_VERSION = 1


def spec_for(architecture: Architecture, names: tuple[str, ...], resize: str) -> ModelSpec:
    net = architecture
    return ModelSpec(net.side, net.boxes, names, net.width, net.height, resize)


def save_checkpoint(network: Network, spec: ModelSpec, path: Path) -> None:
    content = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "spec": asdict(spec),
        "architecture": network.architecture.to_dict(),
        "state_dict": {
            key: value.cpu().contiguous() for key, value in network.state_dict().items()
        },
    }
    save_tensors(content, path)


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
    if content["format_version"] != FORMAT_VERSION:
        raise ModelError(
            f"The checkpoint has format version {content['format_version']}, and this release "
            f"reads version {FORMAT_VERSION}. Upgrade yolo-edge."
        )
    spec = ModelSpec.from_dict(content["spec"])
    architecture = Architecture.from_dict(content["architecture"])
    if (
        spec != spec_for(architecture, spec.names, spec.resize)
        or spec.classes != architecture.classes
    ):
        raise ModelError("Its spec does not describe its network. Use the checkpoint as saved.")
    network = Network.without_weights(architecture)
    adopt_weights({"": network}, content["state_dict"], "Use the checkpoint as saved.")
    return network, spec
