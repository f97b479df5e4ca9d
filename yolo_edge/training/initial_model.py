"""The network that training starts from."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Sequence

import torch
from torch import nn

from yolo_edge.checkpoints.darknet import read_backbone
from yolo_edge.checkpoints.loading import is_torch_file
from yolo_edge.checkpoints.native import spec_for
from yolo_edge.checkpoints.readers import Hints, read_checkpoint
from yolo_edge.checkpoints.resolve import resolve
from yolo_edge.datasets.sample import Sample
from yolo_edge.errors import InputError, ModelError
from yolo_edge.metrics.scoring import common_names
from yolo_edge.models import zoo
from yolo_edge.models.architecture import Architecture, Connected, Convolution, output_count
from yolo_edge.models.network import Network
from yolo_edge.progress import say
from yolo_edge.spec import ModelSpec
from yolo_edge.text import listed

# Darknet's later forms of the paper's networks: they have batch norm, as its backbones do.
ARCHITECTURES = {"fast-yolo": zoo.fast_yolo_2016, "yolov1": zoo.yolov1_2016}
SIDE, BOXES = 7, 2
DEEP_CONVOLUTIONS = 20


class InitialModel(NamedTuple):
    network: Network
    spec: ModelSpec
    is_trained: bool  # whether it already detects


def classes_of(samples: Sequence[Sample]) -> tuple[str, ...]:
    """The dataset's own list, or else its objects' names in order. Letter case does not count."""
    if all(sample.difficult.all() for sample in samples):
        raise InputError("The training split has no objects that are not difficult. Label some.")
    used = {name for sample in samples for name in sample.names}
    spellings: dict[str, str] = {}
    for name in samples[0].classes or sorted(used, key=lambda name: (name.casefold(), name)):
        spellings.setdefault(name.casefold(), name)
    return tuple(spellings.values())


def from_nothing(architecture: Architecture, names: tuple[str, ...]) -> InitialModel:
    spec = spec_for(architecture, names, "opencv")  # first, as it holds the limits
    return InitialModel(Network(architecture), spec, False)


def open_initial_model(
    names: tuple[str, ...], arch: str | None, source: Path | None, cfg: Path | None
) -> InitialModel:
    choices = [
        ARCHITECTURES[name](SIDE, BOXES, len(names)) for name in ([arch] if arch else ARCHITECTURES)
    ]
    if source is None:
        return from_nothing(choices[0], names)
    for architecture in choices if cfg is None and not is_torch_file(source) else ():
        if (network := read_backbone(source, architecture)) is not None:
            say(f"{source} holds only a backbone; the other layers are new.")
            return InitialModel(network, spec_for(architecture, names, "opencv"), False)
    checkpoint = read_checkpoint(source, Hints(cfg))
    trained = checkpoint.network
    if not isinstance(trained, Network) or not trained.architecture.root_sizes:
        raise ModelError(
            f"{source} is from {checkpoint.dialect}, and is not trained by the paper's loss. "
            "Start from Darknet's (with sqrt=1), LibreYOLO's or yolo-edge's own checkpoints."
        )
    convolutions = sum(isinstance(layer, Convolution) for layer in trained.architecture.layers)
    if arch and (arch == "yolov1") != (convolutions >= DEEP_CONVOLUTIONS):
        raise InputError(f"{source} is not a {arch} network. Leave out --arch.")
    spec = resolve(checkpoint, {}, None)[1].spec
    if common_names(spec.names) == common_names(names):
        return InitialModel(trained, spec, True)
    new_spec = replace(spec, names=names)
    _replace_head(trained, spec.names, names)
    return InitialModel(trained, new_spec, True)


def _replace_head(network: Network, old: Sequence[str], new: Sequence[str]) -> None:
    """The boxes' rows stay, and those of classes with the same name. The others start at zero."""
    net = network.architecture
    last, block = net.layers[-1], network.layers[-1]
    if not isinstance(last, Connected) or last.batch_norm:
        raise ModelError("Its classes can change only if its last layer is a plain connected one.")
    places = {name.casefold(): index for index, name in enumerate(old)}
    sources = torch.tensor([places.get(name.casefold(), -1) for name in new])
    cells, before = net.side**2, block.get_submodule("linear")
    class_rows = (len(old) * torch.arange(cells)[:, None] + sources.clamp(min=0)).ravel()
    rows = torch.cat([class_rows, torch.arange(cells * len(old), last.outputs)])
    known = torch.cat([(sources >= 0).repeat(cells), torch.ones(cells * 5 * net.boxes)])
    weight, bias = (before.get_parameter(name).detach()[rows] for name in ("weight", "bias"))
    after = nn.Linear(weight.shape[1], len(rows), device="meta")
    after.load_state_dict({"weight": weight * known[:, None], "bias": bias * known}, assign=True)
    block.add_module("linear", after)
    head = replace(last, outputs=output_count(net.side, net.boxes, len(new)))
    network.architecture = replace(net, layers=(*net.layers[:-1], head), classes=len(new))
    kept = [name for name in new if name.casefold() in places]
    say(
        f"The last layer is made anew for {len(new)} classes. It keeps the checkpoint's box "
        f"outputs, and these classes: {listed(kept)}."
    )
