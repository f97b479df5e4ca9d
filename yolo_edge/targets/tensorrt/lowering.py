"""The graph that TensorRT is given.

Up to version 10 it is a float graph, and builder flags allow FP16. Version 11 has no such flags,
so FP16 goes into the graph's types. INT8 is explicit Q/DQ for all.
"""

from __future__ import annotations

from typing import Any, Collection, Sequence

import numpy as np
from onnx import NodeProto, version_converter

from yolo_edge.artifact.calibration import TargetCalibration
from yolo_edge.graph.chain import Chain
from yolo_edge.graph.graph import Graph
from yolo_edge.graph.layers import Floats, Layer
from yolo_edge.graph.passes.fp16_types import convert_to_half
from yolo_edge.graph.passes.fp32_sum import sum_in_fp32
from yolo_edge.graph.passes.gemm_to_conv import write_all_as_convolutions, write_as_convolution
from yolo_edge.quantize.rounding import SIGNED_LIMIT
from yolo_edge.quantize.tensors import QuantizedTensor, describe_tensors
from yolo_edge.targets.tensorrt.layers import (
    grid_nodes,
    int8_layers,
    skip_connection,
    tensor_core_layers,
    wide_layers,
)
from yolo_edge.targets.weights import round_weights, weight_peaks

FP16_SCALE_OPSET = 19
DATA_MOVEMENT = ("Concat", "Flatten", "Reshape", "Slice", "Split", "Transpose", "Unsqueeze")
SMALLEST_SCALE = 2.0**-23  # a dead channel's scale must not underflow FP16


def quantized_tensors(graph: Graph) -> dict[str, QuantizedTensor]:
    """The input of each layer that suits tensor cores, and of a residual sum that fuses with it."""
    wide = tensor_core_layers(graph)
    skips = [skip[1] for skip in map(skip_connection, wide) if skip]
    return describe_tensors(graph, [*(layer.input for layer in wide), *skips])


def lower_for_tensorrt(
    graph: Graph,
    precision: str,
    calibration: TargetCalibration | None,
    strongly_typed: bool,
    overflowing: Collection[str] = (),
    makes_grid: bool = True,
) -> set[str]:
    """Rewrite an export's `graph` or its trunk in place. Returns the nodes that must run in FP32.

    INT8 needs `calibration`, and a graph that has been equalised by it. The order matters: the
    opset is raised while the graph is still plain, layers are sorted into precisions before any is
    rewritten, and the change of types or of operators comes last.
    """
    if precision == "fp32":
        return set()
    if calibration is not None and strongly_typed:
        graph.rewrite(lambda model: version_converter.convert_version(model, FP16_SCALE_OPSET))
    fp32_nodes = set(overflowing).union(grid_nodes(graph) if makes_grid else ())
    quantized = [] if calibration is None else int8_layers(graph, calibration, overflowing)
    wide = [layer for layer in wide_layers(graph) if layer.node not in [q.node for q in quantized]]
    if calibration is not None:
        _quantize(graph, quantized, calibration, np.float16 if strongly_typed else np.float32)
    for layer in wide:
        if strongly_typed and layer.name not in overflowing:
            sum_in_fp32(layer)
        fp32_nodes.add(layer.name)
    if strongly_typed:
        convert_to_half(graph, fp32_nodes)
    else:
        # TensorRT 8.5 had not built a Gemm in FP16 after 200 s. The parser also leaves the addition
        # of its bias unnamed, so that no pin would reach it.
        write_all_as_convolutions(graph)
    return fp32_nodes - {node.name for node in graph.nodes if node.op_type in DATA_MOVEMENT}


def _quantize(
    graph: Graph, layers: Sequence[Layer], calibration: TargetCalibration, scale_type: Any
) -> None:
    """Q/DQ on the inputs of each layer, and of the residual sum that can then fuse with it."""
    readers: dict[str, list[NodeProto]] = {}
    for layer, skip in [(layer, skip_connection(layer)) for layer in layers]:
        tensor = layer.input
        scales = _scales(weight_peaks(layer), scale_type)
        steps = round_weights(
            layer, scales, calibration.means[tensor], calibration.drifts.get(tensor, 0)
        )
        # The weights stay float, as TensorRT 8 needs, but already rounded.
        layer.weight = steps  # type: ignore[assignment]  # frees the old ones first
        layer.weight = steps * layer.per_output(scales)
        if layer.node.op_type == "Gemm":  # TensorRT 8.5 finds no INT8 implementation of it
            write_as_convolution(layer)
        _pair(graph, layer.node.input[1], scales, [layer.node])
        if layer.input == tensor:
            readers.setdefault(tensor, []).append(layer.node)
        else:
            _pair(
                graph, layer.input, _scales(calibration.ranges[tensor][1], scale_type), [layer.node]
            )
        if skip and skip[1] in calibration.ranges:
            readers.setdefault(skip[1], []).append(skip[0])
    for tensor, nodes in readers.items():
        _pair(graph, tensor, _scales(calibration.ranges[tensor][1], scale_type), nodes)


def _pair(graph: Graph, tensor: str, scales: Floats, readers: Sequence[NodeProto]) -> None:
    axis: dict[str, Any] = {"axis": 0} if scales.ndim else {}
    scale = graph.constant(f"{tensor}.scale", scales)
    zero = graph.constant(f"{tensor}.zero", np.zeros(scales.shape, np.int8))
    chain = Chain(graph, tensor, tensor)
    for op_type in ("QuantizeLinear", "DequantizeLinear"):
        chain.add(op_type, scale, zero, **axis)
    chain.feed(readers)


def _scales(limits: Floats, scale_type: Any) -> Floats:
    """Rounded up to values that `scale_type` holds exactly, so that nothing more is clipped."""
    scales = np.maximum(limits / SIGNED_LIMIT, SMALLEST_SCALE).astype(np.float32)
    stored = np.asarray(scales, scale_type)
    above = np.nextafter(stored, scale_type(np.inf))
    return np.where(stored.astype(np.float32) < scales, above, stored).astype(np.float32)
