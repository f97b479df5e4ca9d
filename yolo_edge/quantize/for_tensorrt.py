"""The graph that TensorRT is given.

Up to version 10 it is a float graph, and builder flags allow FP16. Version 11 has no such flags,
so FP16 goes into the graph's types. INT8 is explicit Q/DQ for all.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from onnx import version_converter

from yolo_edge.graph.graph import Graph
from yolo_edge.graph.layers import Floats, Layer, layers_of
from yolo_edge.quantize.equalise import equalise
from yolo_edge.quantize.half import convert_to_half, head_nodes, sum_in_fp32, wide_layers
from yolo_edge.quantize.plan import Plan
from yolo_edge.quantize.qdq import qdq, round_weights, weight_peaks

LIMIT = 127
# INT8 tensor cores pad channels to this many. Narrower layers, the first one or two, gain nothing
# from INT8 and lose the most by it, so they stay FP16.
INT8_CHANNELS = 32
FP16_SCALE_OPSET = 19
DATA_MOVEMENT = ("Concat", "Flatten", "Reshape", "Slice", "Split", "Transpose", "Unsqueeze")
SMALLEST_SCALE = 2.0**-23  # a dead channel's scale must not underflow FP16


def lower_for_tensorrt(
    graph: Graph, precision: str, plan: Plan | None, strongly_typed: bool
) -> set[str]:
    """Rewrite `graph` in place, and name the nodes that must run in FP32. INT8 needs `plan`."""
    if precision == "fp32":
        return set()
    if plan is not None and strongly_typed:
        graph.rewrite(lambda model: version_converter.convert_version(model, FP16_SCALE_OPSET))
    fp32_nodes = head_nodes(graph)
    if plan is None:
        for layer in wide_layers(graph):
            fp32_nodes.add(layer.name)
            if strongly_typed:
                sum_in_fp32(layer)
    else:
        equalise(graph, plan.divisors)
        for layer in layers_of(graph):
            if layer.weight.shape[1] >= INT8_CHANNELS:
                _quantize(layer, plan, np.float16 if strongly_typed else np.float32)
    if strongly_typed:
        convert_to_half(graph, fp32_nodes)
    return fp32_nodes - {node.name for node in graph.nodes if node.op_type in DATA_MOVEMENT}


def _quantize(layer: Layer, plan: Plan, scale_type: Any) -> None:
    """Q/DQ on both inputs. The weights stay float, as TensorRT 8 needs, but already rounded."""
    graph, name = layer.graph, layer.name
    input_scale = _scales(plan.signed_limits[layer.input], scale_type)
    weight_scales = _scales(weight_peaks(layer), scale_type)
    rounded = round_weights(layer, weight_scales, LIMIT, plan.means[layer.input])
    rounded *= layer.per_output(weight_scales)
    layer.weight = rounded
    for index, (role, scales) in enumerate((("input", input_scale), ("weight", weight_scales))):
        scale = graph.constant(f"{name}.{role}.scale", scales)
        zero = graph.constant(f"{name}.{role}.zero", np.zeros(scales.shape, np.int8))
        output = f"{name}.{role}.dequantized"
        axis = {"axis": 0} if scales.ndim else {}
        graph.insert_before(layer.node, *qdq(layer.node.input[index], output, scale, zero, **axis))
        layer.node.input[index] = output


def _scales(limits: Floats, scale_type: Any) -> Floats:
    """Rounded up to values that `scale_type` holds exactly, so that nothing more is clipped."""
    scales = np.maximum(limits / LIMIT, SMALLEST_SCALE).astype(np.float32)
    stored = np.asarray(scales, scale_type)
    above = np.nextafter(stored, scale_type(np.inf))
    return np.where(stored.astype(np.float32) < scales, above, stored).astype(np.float32)
