"""Which layers TensorRT runs in which precision."""

from __future__ import annotations

from typing import Collection

from onnx import NodeProto

from yolo_edge.artifact.calibration import TargetCalibration
from yolo_edge.graph.graph import Graph
from yolo_edge.graph.layers import Layer, layers_of

# INT8 tensor cores pad channels to this many. Narrower layers, the first one or two, gain nothing
# from INT8 and lose the most by it, so they stay in FP16.
TENSOR_CORE_CHANNELS = 32
# Summing 50,176 terms in FP16 moves boxes visibly; Fast YOLO's 12,544 is under this.
WIDEST_FP16_SUM = 16384


def grid_nodes(graph: Graph) -> set[str]:
    """The nodes after the last layer, which shape the grid and cost nothing in FP32."""
    last = graph.nodes.index(layers_of(graph)[-1].node)
    return {node.name for node in graph.nodes[last + 1 :]}


def wide_layers(graph: Graph) -> list[Layer]:
    return [layer for layer in layers_of(graph) if layer.weight[0].size > WIDEST_FP16_SUM]


def int8_layers(
    graph: Graph, calibration: TargetCalibration, overflowing: Collection[str]
) -> list[Layer]:
    wide = tensor_core_layers(graph)
    return [x for x in wide if x.input in calibration.ranges and x.name not in overflowing]


def is_narrow(layer: Layer) -> bool:
    return bool(layer.weight.shape[1] < TENSOR_CORE_CHANNELS)


def tensor_core_layers(graph: Graph) -> list[Layer]:
    return [layer for layer in layers_of(graph) if not is_narrow(layer)]


def skip_connection(layer: Layer) -> tuple[NodeProto, str] | None:
    """The residual sum that ends the layer's branch, and the sum's other input."""
    graph, output = layer.graph, layer.node.output[0]
    add = graph.only_consumer(output)
    if add is None or add.op_type != "Add" or len(set(add.input) - set(graph.weights)) != 2:
        return None
    (other,) = set(add.input) - {output}
    # Where both inputs come from layers, the sum fuses with the first.
    rival = any(other == found.node.output[0] for found in layers_of(graph))
    return None if rival and add.input[0] == other else (add, other)
