"""The graph that onnxruntime is given.

Its INT8 kernels need Q/DQ on both sides of every operator, so the placement is not TensorRT's.
"""

from __future__ import annotations

import numpy as np
from onnx import TensorProto, helper

from yolo_edge.graph.chain import TO_NCHW, Chain
from yolo_edge.graph.graph import Graph
from yolo_edge.graph.layers import Floats, Layer, layers_of
from yolo_edge.quantize.equalise import equalise
from yolo_edge.quantize.half import store_weight_as_half
from yolo_edge.quantize.plan import Scheme
from yolo_edge.quantize.qdq import IntegerLayer, blocks, grid_inputs, round_weights, weight_peaks
from yolo_edge.quantize.rounding import SIGNED_LIMIT, Grid, Rounding
from yolo_edge.quantize.sites import CPU, sites_of
from yolo_edge.quantize.stem import PIXELS, find_stem
from yolo_edge.spec import INPUT_NAME, ModelSpec

BIAS_LIMIT = 2.0**30


def lower_for_cpu(graph: Graph, spec: ModelSpec, precision: str, scheme: Scheme | None) -> None:
    """Rewrite `graph` in place. INT8 needs `scheme`."""
    if scheme is not None:
        _quantize(graph, spec, scheme)
    elif precision == "fp16":
        for layer in layers_of(graph):
            store_weight_as_half(layer)


def _quantize(graph: Graph, spec: ModelSpec, scheme: Scheme) -> None:
    equalise(graph, scheme.divisors)
    layers, stem, grids = layers_of(graph), find_stem(graph), _grids(graph, scheme)
    if stem is not None:
        first = layers.pop(0)
        means = stem.absorb_prelude(scheme.means[first.input])
        integers = _to_integers(first, PIXELS, means, 0)
        grids.pop(stem.lower(integers, grids.pop(first.node.output[0]), spec), None)
    for layer in layers:
        grid = PIXELS if layer.input == INPUT_NAME else grids[layer.input]
        drifts = scheme.drifts.get(layer.input, 0)
        _dequantize(layer, _to_integers(layer, grid, scheme.means[layer.input], drifts), grid)
    for tensor, grid in grids.items():
        chain = Chain(graph, tensor, tensor)
        chain.add("QuantizeLinear", *grid_inputs(grid))
        chain.add("DequantizeLinear", *grid_inputs(grid))
        chain.feed(graph.consumers(tensor))
    shape = (1, spec.height, spec.width, 4)
    graph.input = helper.make_tensor_value_info(INPUT_NAME, TensorProto.UINT8, shape)
    if stem is None:
        _unpack_pixels(graph)


def _grids(graph: Graph, scheme: Scheme) -> dict[str, Grid]:
    roundings = {
        name: Rounding(*scheme.ranges[name].tolist(), slope=site.slope)  # type: ignore[misc]
        for name, site in sites_of(graph, CPU).items()
    }
    grids = {name: rounding.after for name, rounding in roundings.items()}
    for layer in layers_of(graph)[:-1]:
        _pool_before_activation(layer)
        rounding = roundings[layer.tail_output()]
        grid = rounding.before
        for node in layer.tail():
            grid = grids[node.output[0]] = rounding.after if node.op_type == "LeakyRelu" else grid
    return grids


def _pool_before_activation(layer: Layer) -> None:
    """Exact, as the activation never falls, and leaves it a quarter of the values."""
    tail = layer.tail()
    if [node.op_type for node in tail[1:3]] in (["LeakyRelu", "MaxPool"], ["Relu", "MaxPool"]):
        activation, pool = tail[1:3]
        position = layer.graph.nodes.index(activation)
        layer.graph.nodes.remove(pool)
        layer.graph.nodes.insert(position, pool)
        source, between, output = activation.input[0], activation.output[0], pool.output[0]
        pool.input[0], pool.output[0] = source, between
        activation.input[0], activation.output[0] = between, output


def _to_integers(layer: Layer, grid: Grid, means: Floats, drifts: Floats | float) -> IntegerLayer:
    least = np.maximum(np.abs(layer.bias) / grid.step / BIAS_LIMIT, 1e-12)
    scales = np.maximum(_pair_peaks(layer) / SIGNED_LIMIT, least).astype(np.float32)
    weight = round_weights(layer, scales, means, drifts)
    return IntegerLayer(weight, scales, np.rint(layer.bias / (scales * grid.step)).astype(np.int32))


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


def _dequantize(layer: Layer, integers: IntegerLayer, input_grid: Grid) -> None:
    graph, node = layer.graph, layer.node
    for index, role, values, scale in (
        (1, "weight", integers.weight, integers.scales),
        (2, "bias", integers.bias, integers.scales * np.float32(input_grid.step)),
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
    chain.add("DequantizeLinear", *grid_inputs(PIXELS))
    chain.feed(graph.consumers(INPUT_NAME))
