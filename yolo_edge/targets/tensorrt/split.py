"""Splitting a graph into our two ends and TensorRT's trunk."""

from __future__ import annotations

from typing import Collection, Mapping, NamedTuple

import numpy as np
from onnx import TensorProto

from yolo_edge.artifact.calibration import TargetCalibration
from yolo_edge.artifact.ends import COLUMN_MULTIPLE, DenseLayer, Ends, Head
from yolo_edge.graph.cutting import Shapes, end_at, rename_ends, shapes_of, start_at
from yolo_edge.graph.graph import Graph
from yolo_edge.graph.layers import Floats, layers_of
from yolo_edge.graph.passes.equalise import equalise, layer_pairs
from yolo_edge.quantize.rounding import SIGNED_LIMIT
from yolo_edge.spec import INPUT_NAME, OUTPUT_NAME
from yolo_edge.targets.tensorrt.head import FoundHead, TracedLayer, find_head
from yolo_edge.targets.tensorrt.lowering import lower_for_tensorrt
from yolo_edge.targets.tensorrt.stem import FoundStem, find_stem
from yolo_edge.targets.weights import round_weights, weight_peaks

SMALLEST_PEAK = 1e-30  # for a row of zeros


class Split(NamedTuple):
    """Where a graph is to be cut. With neither end, TensorRT gets all of it."""

    graph: Graph
    shapes: Shapes
    stem: FoundStem | None = None
    head: FoundHead | None = None

    @classmethod
    def whole(cls, graph: Graph) -> Split:
        return cls(graph, {})

    @classmethod
    def of(cls, graph: Graph, overflowing: Collection[str], with_stem: bool) -> Split:
        """This is quick, and changes nothing."""
        shapes = shapes_of(graph)
        stem = find_stem(graph, shapes, overflowing) if with_stem else None
        return cls(graph, shapes, stem, find_head(graph, shapes, stem.output if stem else None))

    def layer_names(self) -> dict[str, list[str]]:
        """By stage, for those that have any."""
        stem = [layer.name for layer in self.stem.layers] if self.stem else []
        head = [traced.layer.name for traced in self.head.layers] if self.head else []
        trunk = [layer.name for layer in layers_of(self.graph) if layer.name not in stem + head]
        stages = {"stem": stem, "trunk": trunk, "head": head}
        return {stage: names for stage, names in stages.items() if names}

    def lower(
        self,
        precision: str,
        calibration: TargetCalibration | None,
        strongly_typed: bool,
        overflowing: Collection[str],
    ) -> tuple[Ends, set[str]]:
        """Leave TensorRT's part in the graph. Returns the ends, and the nodes to run in FP32."""
        graph, (stem, head) = self.graph, self._cut(calibration)
        if stem is not None and strongly_typed:
            graph.input.type.tensor_type.elem_type = TensorProto.FLOAT16
        fp32_nodes = lower_for_tensorrt(
            graph, precision, calibration, strongly_typed, overflowing, makes_grid=head is None
        )
        if stem is not None:
            stem = stem._replace(scale=_take_input_quantizer(graph))
        rename_ends(graph, INPUT_NAME, OUTPUT_NAME)
        return Ends(stem, head), fp32_nodes

    def _cut(self, calibration: TargetCalibration | None) -> Ends:
        """Leave the trunk in the graph, equalised for INT8, and return the ends."""
        graph, head = self.graph, None
        if self.head is not None:
            means = None if calibration is None else _plain_means(graph, calibration)
            layers = tuple(_dense_layer(traced, means) for traced in self.head.layers)
            head = Head(layers, self.head.inputs, self.head.grid, self.head.softmaxes)
            end_at(graph, self.head.input, self.shapes[self.head.input])
        if calibration is not None:
            equalise(graph, calibration.divisors)
        if self.stem is None:
            return Ends(None, head)
        stem = self.stem.extract()
        start_at(graph, self.stem.output, self.shapes[self.stem.output])
        return Ends(stem, head)


def _take_input_quantizer(graph: Graph) -> float:
    """If nothing but a quantizer reads the input, make that INT8 and return its scale; else 0."""
    quantizer = graph.only_consumer(graph.input.name)
    if quantizer is None or quantizer.op_type != "QuantizeLinear":
        return 0
    graph.nodes.remove(quantizer)
    graph.input.name, graph.input.type.tensor_type.elem_type = quantizer.output[0], TensorProto.INT8
    return float(graph.weights[quantizer.input[1]])


def _plain_means(graph: Graph, calibration: TargetCalibration) -> dict[str, Floats]:
    """The means without equalisation, which the head's 16-bit vector has no need of."""
    means = dict(calibration.means)
    for layer, following in layer_pairs(graph):
        if (divisors := calibration.divisors.get(layer.name)) is not None:
            equalised = means[following.input]
            means[following.input] = equalised * divisors.repeat(len(equalised) // len(divisors))
    return means


def _dense_layer(traced: TracedLayer, means: Mapping[str, Floats] | None) -> DenseLayer:
    """In INT8 given `means`, and otherwise in FP16. The float weights are never copied."""
    layer, (groups, columns) = traced.layer, traced.sources.shape
    scales = np.maximum(weight_peaks(layer), np.float32(SMALLEST_PEAK))
    if means is None:
        steps = np.empty(layer.weight.shape, np.float16)
        np.divide(layer.weight, layer.per_output(scales), out=steps)
    else:
        scales /= SIGNED_LIMIT
        steps = round_weights(layer, scales, means[layer.input])  # type: ignore[assignment]
    weight, sources = steps.reshape(groups, -1, columns), traced.sources
    if spare := -columns % COLUMN_MULTIPLE:
        weight = np.pad(weight, ((0, 0), (0, 0), (0, spare)))
        sources = np.pad(sources, ((0, 0), (0, spare)), "edge")
    return DenseLayer(np.ascontiguousarray(sources), weight, scales, layer.bias, traced.slope)
