"""A YOLOv1 network described as data: the layers of a Darknet cfg."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any, Mapping, Union


@dataclass(frozen=True)
class Convolution:
    filters: int
    size: int
    stride: int = 1
    padding: int = 0
    batch_norm: bool = False
    activation: str = "leaky"


@dataclass(frozen=True)
class Local:
    """A convolution with separate weights at each position."""

    filters: int
    size: int
    stride: int = 1
    padding: int = 0
    activation: str = "leaky"


@dataclass(frozen=True)
class Connected:
    outputs: int
    batch_norm: bool = False
    activation: str = "leaky"


@dataclass(frozen=True)
class MaxPool:
    size: int = 2
    stride: int = 2
    total_padding: int = 1


@dataclass(frozen=True)
class Dropout:
    probability: float = 0.5


@dataclass(frozen=True)
class Centre:
    """Maps 0..1 to -1..1, as Darknet's crop layer does."""


Layer = Union[Convolution, Local, Connected, MaxPool, Dropout, Centre]
_KINDS = {
    "convolution": Convolution,
    "local": Local,
    "connected": Connected,
    "max_pool": MaxPool,
    "dropout": Dropout,
    "centre": Centre,
}


@dataclass(frozen=True)
class Architecture:
    width: int
    height: int
    layers: tuple[Layer, ...]
    side: int
    boxes: int
    classes: int
    softmax: bool = False
    root_sizes: bool = True

    def to_dict(self) -> dict[str, Any]:
        names = {kind: name for name, kind in _KINDS.items()}
        layers = [{"kind": names[type(layer)], **asdict(layer)} for layer in self.layers]
        return {**asdict(self), "layers": layers}

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> Architecture:
        layers = tuple(_KINDS[layer.pop("kind")](**layer) for layer in map(dict, fields["layers"]))
        return cls(**{**fields, "layers": layers})


def output_count(side: int, boxes: int, classes: int) -> int:
    return side * side * (5 * boxes + classes)
