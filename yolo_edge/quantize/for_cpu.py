"""The graph that onnxruntime is given.

Its INT8 kernels need Q/DQ on both sides of every operator, so the placement is not TensorRT's.
"""

from __future__ import annotations

import numpy as np
from onnx import NodeProto, TensorProto, helper

from yolo_edge.graph.graph import Graph, attribute, operation
from yolo_edge.graph.layers import Floats, Layer, layers_of
from yolo_edge.quantize.equalise import equalise
from yolo_edge.quantize.half import store_weight_as_half
from yolo_edge.quantize.plan import Plan
from yolo_edge.quantize.qdq import qdq, round_weights, weight_peaks
from yolo_edge.spec import INPUT_NAME, ModelSpec

# x86 without VNNI adds pairs of products in 16 bits: 2 * 255 * 64 fits, and 2 * 255 * 65 saturates.
# The bound holds on every processor, so an engine can be copied between them.
WEIGHT_LIMIT = 64
BIAS_LIMIT = 2.0**30
PIXEL_RANGE = np.array([0, 1], np.float32)


def lower_for_cpu(graph: Graph, spec: ModelSpec, precision: str, plan: Plan | None) -> None:
    """Rewrite `graph` in place. INT8 needs `plan`."""
    if plan is not None:
        _quantize(graph, spec, plan)
    elif precision == "fp16":
        for layer in layers_of(graph):
            store_weight_as_half(layer)


def _quantize(graph: Graph, spec: ModelSpec, plan: Plan) -> None:
    equalise(graph, plan.divisors)
    layers = layers_of(graph)
    measured = {**plan.unsigned_ranges, INPUT_NAME: PIXEL_RANGE}
    ranges = {layer.input: measured[layer.input] for layer in layers}
    for layer in layers[:-1]:
        _pool_before_activation(layer)
        bounds = measured[layer.tail_output()]
        for node in layer.tail():
            if node.op_type == "LeakyRelu":
                bounds = _range_after_leak(bounds, attribute(node, "alpha", 0.01))
            ranges[node.output[0]] = bounds

    means = {layer.name: plan.means[layer.input] for layer in layers}
    channels = 3
    if graph.only_consumer(INPUT_NAME) is layers[0].node:
        # onnxruntime's kernels are far faster on whole words, so the spare byte goes in too.
        channels = 4
        layers[0].weight = np.pad(layers[0].weight, [(0, 0), (0, 1), (0, 0), (0, 0)])
        means[layers[0].name] = np.pad(means[layers[0].name], (0, 1))
    for layer in layers:
        _quantize_weights(layer, _scale(ranges[layer.input]), means[layer.name])
    ranges.pop(INPUT_NAME, None)
    for tensor, bounds in ranges.items():
        _quantize_tensor(graph, tensor, bounds)
    _take_bytes(graph, spec, channels)


def _pool_before_activation(layer: Layer) -> None:
    """Exact, as the activation never falls, and leaves it a quarter of the values."""
    tail = layer.tail()
    if [node.op_type for node in tail[1:3]] == ["LeakyRelu", "MaxPool"]:
        activation, pool = tail[1:3]
        position = layer.graph.nodes.index(activation)
        layer.graph.nodes.remove(pool)
        layer.graph.nodes.insert(position, pool)
        source, between, output = activation.input[0], activation.output[0], pool.output[0]
        pool.input[0], pool.output[0] = source, between
        activation.input[0], activation.output[0] = between, output


def _range_after_leak(bounds: Floats, slope: float) -> Floats:
    """The step is divided by a whole number, so that positive values are not rounded again."""
    low, high = bounds
    span = (high - low) / np.floor((high - low) / (high - low * slope))
    return np.array([low * slope, low * slope + span], np.float32)


def _quantize_weights(layer: Layer, input_scale: np.float32, input_means: Floats) -> None:
    graph, node = layer.graph, layer.node
    least = np.maximum(np.abs(layer.bias) / input_scale / BIAS_LIMIT, 1e-12)
    scales = np.maximum(weight_peaks(layer) / WEIGHT_LIMIT, least).astype(np.float32)
    weights = round_weights(layer, scales, WEIGHT_LIMIT, input_means).astype(np.int8)
    bias = np.rint(layer.bias / (scales * input_scale)).astype(np.int32)
    for index, role, values, scale in (
        (1, "weight", weights, scales),
        (2, "bias", bias, scales * input_scale),
    ):
        name = f"{layer.name}.{role}"
        graph.set_weight(node, index, name, values)
        zero = graph.constant(f"{name}.zero", np.zeros(len(scale), values.dtype))
        inputs = [name, graph.constant(f"{name}.scale", scale), zero]
        node.input[index] = f"{name}.dequantized"
        graph.insert_before(node, operation("DequantizeLinear", inputs, node.input[index], axis=0))


def _quantize_tensor(graph: Graph, tensor: str, bounds: Floats) -> None:
    scale = graph.constant(f"{tensor}.scale", _scale(bounds))
    zero = graph.constant(f"{tensor}.zero", np.rint(-bounds[0] / _scale(bounds)).astype(np.uint8))
    _reroute(graph, tensor, qdq(tensor, f"{tensor}.dequantized", scale, zero))


def _take_bytes(graph: Graph, spec: ModelSpec, channels: int) -> None:
    """Take the resized frame as it is: NHWC bytes, RGB and a spare one."""
    shape = (1, spec.height, spec.width, 4)
    graph.input = helper.make_tensor_value_info(INPUT_NAME, TensorProto.UINT8, shape)
    nodes = [operation("Transpose", [INPUT_NAME], "image.planes", perm=[0, 3, 1, 2])]
    if channels == 3:
        bounds = {"start": 0, "end": 3, "axis": 1}
        inputs = [graph.constant(f"image.{k}", np.array([v], np.int64)) for k, v in bounds.items()]
        nodes.append(operation("Slice", ["image.planes", *inputs], "image.rgb"))
    scale = graph.constant("image.scale", _scale(PIXEL_RANGE))
    inputs = [nodes[-1].output[0], scale, graph.constant("image.zero", np.uint8(0))]
    _reroute(graph, INPUT_NAME, [*nodes, operation("DequantizeLinear", inputs, "image.float")])


def _reroute(graph: Graph, tensor: str, nodes: list[NodeProto]) -> None:
    """Make the readers of `tensor` read it through `nodes`."""
    consumers = graph.consumers(tensor)
    for consumer in consumers:
        consumer.input[:] = [nodes[-1].output[0] if n == tensor else n for n in consumer.input]
    graph.insert_before(consumers[0], *nodes)


def _scale(bounds: Floats) -> np.float32:
    return np.float32((bounds[1] - bounds[0]) / 255)
