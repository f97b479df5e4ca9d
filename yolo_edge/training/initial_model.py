"""The network that training starts from."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Sequence

from yolo_edge.checkpoints.darknet import read_backbone
from yolo_edge.checkpoints.loading import is_torch_file
from yolo_edge.checkpoints.native import spec_for
from yolo_edge.checkpoints.readers import Hints, read_checkpoint
from yolo_edge.checkpoints.resolve import resolve
from yolo_edge.datasets.class_map import ClassMap, mapped_names
from yolo_edge.datasets.sample import Sample
from yolo_edge.errors import InputError, ModelError
from yolo_edge.metrics.scoring import common_names
from yolo_edge.models import zoo
from yolo_edge.models.architecture import Architecture, Convolution
from yolo_edge.models.network import Network
from yolo_edge.progress import say
from yolo_edge.spec import ModelSpec
from yolo_edge.training.new_classes import RowRates, change_classes

# Darknet's later forms of the paper's networks: they have batch norm, as its backbones do.
ARCHITECTURES = {"fast-yolo": zoo.fast_yolo_2016, "yolov1": zoo.yolov1_2016}
SIDE, BOXES = 7, 2
DEEP_CONVOLUTIONS = 20


class InitialModel(NamedTuple):
    network: Network
    spec: ModelSpec
    is_trained: bool  # whether it already detects
    row_rates: RowRates | None = None  # if its classes have changed


def from_nothing(architecture: Architecture, names: tuple[str, ...]) -> InitialModel:
    spec = spec_for(architecture, names, "opencv")  # first, as it holds the limits
    return InitialModel(Network(architecture), spec, False)


def open_initial_model(
    names: tuple[str, ...],
    arch: str | None,
    source: Path | None,
    cfg: Path | None,
    samples: Sequence[Sample],
    class_map: ClassMap,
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
    old = mapped_names(class_map, spec.names, source)
    if old == tuple(map(str.casefold, spec.names)) and common_names(old) == common_names(names):
        return InitialModel(trained, spec, True)
    spec = replace(spec, names=names)
    return InitialModel(trained, spec, True, change_classes(trained, spec, old, samples))
