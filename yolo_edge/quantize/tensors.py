"""The tensors that a target quantizes, and what calibration must know about each."""

from __future__ import annotations

from typing import Iterable, Mapping, NamedTuple, Protocol

from onnx import ValueInfoProto

from yolo_edge.graph.graph import Graph
from yolo_edge.graph.layers import Layer, layers_of
from yolo_edge.graph.passes.equalise import layer_pairs


class QuantizedTensor(NamedTuple):
    slope: float  # for negative values, of the activation that it came through; 1 for none
    pair: tuple[Layer, Layer] | None  # the layers on each side, if its channels can be equalised

    @property
    def channels(self) -> int:
        """How many parts of it can be scaled apart."""
        return len(self.pair[0].weight) if self.pair else 1


class CalibrationTarget(Protocol):
    """What calibration needs to know about a target."""

    name: str
    signed: bool  # whether its ranges are symmetric about zero

    def quantized_tensors(self, graph: Graph) -> dict[str, QuantizedTensor]: ...

    def left_in_float(
        self, graph: Graph, errors: Mapping[str, float], types: Mapping[str, ValueInfoProto]
    ) -> list[str]:
        """The tensors that are too sensitive to quantize, given each one's detection error."""


def describe_tensors(graph: Graph, names: Iterable[str]) -> dict[str, QuantizedTensor]:
    slopes = {layer.tail_output(): layer.negative_slope() for layer in layers_of(graph)[:-1]}
    pairs = {following.input: (layer, following) for layer, following in layer_pairs(graph)}
    return {name: QuantizedTensor(slopes.get(name, 1.0), pairs.get(name)) for name in names}
