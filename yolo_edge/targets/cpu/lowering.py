"""The graph that onnxruntime is given.

Its INT8 kernels need Q/DQ on both sides of every operator, so the placement is not TensorRT's.
"""

from __future__ import annotations

import numpy as np
from onnx import TensorProto, helper

from yolo_edge.artifact.calibration import TargetCalibration
from yolo_edge.artifact.onnx_nodes import TO_NCHW
from yolo_edge.graph.chain import Chain
from yolo_edge.graph.graph import Graph
from yolo_edge.graph.layers import Floats, Layer, layers_of
from yolo_edge.graph.passes.equalise import equalise
from yolo_edge.graph.passes.fp16_weights import store_weight_as_half
from yolo_edge.graph.passes.pool_first import pool_before_activation
from yolo_edge.quantize.rounding import SIGNED_LIMIT, ActivationRange, Quantizer
from yolo_edge.quantize.tensors import QuantizedTensor, describe_tensors
from yolo_edge.spec import INPUT_NAME, ModelSpec
from yolo_edge.targets.cpu.stem import PIXELS, find_stem
from yolo_edge.targets.weights import (
    IntegerLayer,
    blocks,
    quantizer_inputs,
    round_weights,
    weight_peaks,
)

BIAS_LIMIT = 2.0**30  # half of the INT32 sum's range, which leaves the rest for the products


def quantized_tensors(graph: Graph) -> dict[str, QuantizedTensor]:
    """Every layer's output but the last, and every layer's input that is not the image's bytes."""
    layers = layers_of(graph)
    outputs = [layer.tail_output() for layer in layers[:-1]]
    inputs = [layer.input for layer in (layers[1:] if find_stem(graph) else layers)]
    return describe_tensors(graph, [name for name in outputs + inputs if name != INPUT_NAME])


def lower_for_cpu(
    graph: Graph, spec: ModelSpec, precision: str, calibration: TargetCalibration | None
) -> None:
    """Rewrite an export's `graph` in place. INT8 needs `calibration`."""
    if calibration is not None:
        _quantize(graph, spec, calibration)
    elif precision == "fp16":
        for layer in layers_of(graph):
            store_weight_as_half(layer)


def _quantize(graph: Graph, spec: ModelSpec, calibration: TargetCalibration) -> None:
    equalise(graph, calibration.divisors)
    layers, stem, quantizers = layers_of(graph), find_stem(graph), _quantizers(graph, calibration)
    if stem is not None:  # it writes its own quantizers, up to the tensor that it ends with
        first = layers.pop(0)
        means = stem.absorb_prelude(calibration.means[first.input])
        integers = _to_integers(first, PIXELS, means, 0)
        stem_output = stem.lower(integers, quantizers.pop(first.node.output[0]), spec)
        quantizers.pop(stem_output, None)
    for layer in layers:
        quantizer = PIXELS if layer.input == INPUT_NAME else quantizers[layer.input]
        means, drifts = calibration.means[layer.input], calibration.drifts.get(layer.input, 0)
        _dequantize(layer, _to_integers(layer, quantizer, means, drifts), quantizer)
    for tensor, quantizer in quantizers.items():
        chain = Chain(graph, tensor, tensor)
        chain.add("QuantizeLinear", *quantizer_inputs(quantizer))
        chain.add("DequantizeLinear", *quantizer_inputs(quantizer))
        chain.feed(graph.consumers(tensor))
    shape = (1, spec.height, spec.width, 4)
    graph.input = helper.make_tensor_value_info(INPUT_NAME, TensorProto.UINT8, shape)
    if stem is None:
        _unpack_pixels(graph)


def _quantizers(graph: Graph, calibration: TargetCalibration) -> dict[str, Quantizer]:
    """One for each tensor between the layers. This also moves each pooling forward."""
    ranges = {
        name: ActivationRange(*calibration.ranges[name].tolist(), slope=tensor.slope)  # type: ignore[misc]
        for name, tensor in quantized_tensors(graph).items()
    }
    quantizers = {name: span.after for name, span in ranges.items()}
    for layer in layers_of(graph)[:-1]:
        pool_before_activation(layer)
        span = ranges[layer.tail_output()]
        quantizer = span.before
        for node in layer.tail():
            if node.op_type == "LeakyRelu":
                quantizer = span.after
            quantizers[node.output[0]] = quantizer
    return quantizers


def _to_integers(
    layer: Layer, quantizer: Quantizer, means: Floats, drifts: Floats | float
) -> IntegerLayer:
    least = np.maximum(np.abs(layer.bias) / quantizer.scale / BIAS_LIMIT, 1e-12)
    scales = np.maximum(_pair_peaks(layer) / SIGNED_LIMIT, least).astype(np.float32)
    weight = round_weights(layer, scales, means, drifts)
    bias = np.rint(layer.bias / (scales * quantizer.scale)).astype(np.int32)
    return IntegerLayer(weight, scales, bias)


def _pair_peaks(layer: Layer) -> Floats:
    """The largest weight of each output, or sum of two for neighbouring channels.

    x86 without VNNI adds those two products in 16 bits, where 255 * 128 just fits. The bound holds
    on every processor, so an engine can be copied between them.
    """
    if layer.weight.shape[1] % 2:
        return 2 * weight_peaks(layer)
    sums = (np.abs(block[:, ::2] + block[:, 1::2]) for block in blocks(layer.weight))
    peaks = np.concatenate([block.reshape(len(block), -1).max(axis=1) for block in sums])
    return np.maximum(peaks, weight_peaks(layer))  # type: ignore[no-any-return]


def _dequantize(layer: Layer, integers: IntegerLayer, input_quantizer: Quantizer) -> None:
    graph, node = layer.graph, layer.node
    for index, role, values, scale in (
        (1, "weight", integers.weight, integers.scales),
        (2, "bias", integers.bias, integers.scales * np.float32(input_quantizer.scale)),
    ):
        name = f"{layer.name}.{role}"
        graph.set_weight(node, index, name, values)
        chain = Chain(graph, name, name)
        chain.add("DequantizeLinear", scale, np.zeros(len(scale), values.dtype), axis=0)
        chain.feed([node])


def _unpack_pixels(graph: Graph) -> None:
    chain = Chain(graph, INPUT_NAME, "pixels")
    chain.add("Transpose", perm=TO_NCHW)
    chain.add("Slice", *np.array([[0], [3], [1]], np.int64))
    chain.add("DequantizeLinear", *quantizer_inputs(PIXELS))
    chain.feed(graph.consumers(INPUT_NAME))
