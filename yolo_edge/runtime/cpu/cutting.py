"""Cutting an INT8 engine, as `targets/cpu` writes it, into its stem's stages and its trunk."""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple, Sequence

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto

from yolo_edge.artifact.onnx_nodes import attribute, has_plain_window, is_halving_pool
from yolo_edge.runtime.cpu import kernels
from yolo_edge.runtime.cpu.bands import Shape
from yolo_edge.runtime.cpu.engine_graph import EngineGraph
from yolo_edge.runtime.cpu.session import open_session
from yolo_edge.runtime.cpu.stem import Padding, Stage
from yolo_edge.spec import INPUT_NAME

MOST_STAGES = 2  # a third saves less than it costs in rows that two bands both compute
MOST_ENGINE_BYTES = 64 << 20  # cutting copies the weights, and saves a larger network under 1%

LETTERS = {
    "Concat": "+",
    "Reshape": "r",
    "Transpose": "t",
    "QLinearConv": "F",
    "Conv": "C",
    "MaxPool": "P",
    "LeakyRelu": "A",
    "Relu": "A",
    "QuantizeLinear": "q",
    "DequantizeLinear": "d",
}
# The first layer adds its own border, packs its pixels, and may pool its outputs still packed.
STAGE = re.compile(
    r"(?:(?P<border>\+*r)t(?P<first>F)|(?P<later>dCq))"
    r"(?P<pool>trtPtrt|(?:trt)?dPq)"
    r"(?P<activation>dAq)(?=d)"
)
# A 3x3 convolution with 16 outputs, as the engine packs it: its weights, strides and outputs.
FAST_YOLOS_FIRST = ((64, 8, 3, 3), 1, 2, 16)


class Cut(NamedTuple):
    stages: list[Stage]
    trunk: bytes  # a model that takes the last stage's output


def cut_engine(path: Path, shape: Shape) -> Cut | None:
    """None unless the engine, whose input has this shape, is small and begins with a stage."""
    if path.stat().st_size > MOST_ENGINE_BYTES:
        return None
    graph = EngineGraph(path.read_bytes())
    nodes = graph.unbranched_nodes()
    letters = "".join(LETTERS.get(node.op_type, "?") for node in nodes)
    stages: list[Stage] = []
    taken = 0
    while len(stages) < MOST_STAGES and (match := STAGE.match(letters, taken)):
        parts = {name: nodes[slice(*match.span(name))] for name in STAGE.groupindex}
        if (stage := _stage(graph, shape, **parts)) is None:
            break
        stages.append(stage)
        shape, taken = stage.output_shape, match.end()
    return Cut(stages, graph.drop_first(nodes[:taken], shape)) if stages else None


def _stage(
    graph: EngineGraph,
    shape: Shape,
    border: Sequence[NodeProto],
    first: Sequence[NodeProto],
    later: Sequence[NodeProto],
    pool: Sequence[NodeProto],
    activation: Sequence[NodeProto],
) -> Stage | None:
    node = first[0] if first else later[1]
    if not (has_plain_window(node) and any(map(is_halving_pool, pool))):
        return None
    if first:
        padding = _own_border(graph, border)
    else:
        zero_point = graph.constant(later[0], 2)
        padding = _zero_padding(shape, attribute(node, "pads", [0] * 4), zero_point)
    outputs, _, kernel_rows, kernel_columns = weight_shape = graph.weight_shape(first or later)
    down, across = attribute(node, "strides", [1, 1])
    rows = (padding.shape[0] - kernel_rows) // down + 1
    row_bytes = ((padding.shape[1] - kernel_columns) // across + 1) * outputs
    # The channels that the pool sees, then those that it leaves.
    regrouped = [int(graph.constant(n, 1)[-1]) for n in pool if n.op_type == "Reshape"] or [outputs]
    run, depth = regrouped[0], regrouped[-1]
    if depth % 2:
        return None
    output_shape = rows // 2, row_bytes // (2 * run) * run // depth, depth
    by_windows = bool(first) and (tuple(weight_shape), down, across, depth) == FAST_YOLOS_FIRST
    if by_windows:
        model, run = graph.pointwise(node, _window_weights(graph.constant(node, 3))), depth
    else:
        model = graph.part(first or later)
    table = _table_of_pairs(graph.part(activation))
    session = open_session(model, threads=1)
    return Stage(
        session, kernel_rows, down, shape[0], padding, run, table, output_shape, by_windows
    )


def _window_weights(packed: NDArray[np.int8]) -> NDArray[np.int8]:
    """For the four outputs of a window, laid out by the kernel that lays out its pixels."""
    # The engine has filters for columns 0, 2, 1 and 3, each over three rows of three pixel pairs.
    columns = packed.transpose(0, 2, 3, 1).reshape(4, -1, 3, 6 * 4)[::2, :, :, : 4 * 4]
    filters = [np.pad(columns, [(0, 0), (0, 0), (top, 1 - top), (0, 0)]) for top in (0, 1)]
    pictures = np.ascontiguousarray(filters).reshape(-1, 4, 4 * 4).view(np.uint8)
    weights = np.empty((len(pictures), 1, kernels.WINDOW_BYTES), np.uint8)
    for picture, row in zip(pictures, weights):
        kernels.gather_windows(picture, row)
    return weights[:, 0].view(np.int8)


def _own_border(graph: EngineGraph, nodes: Sequence[NodeProto]) -> Padding:
    *concats, packing = nodes
    before, colour = {1: 0, 2: 0}, np.zeros(4, np.uint8)
    for node in concats:
        for index, name in enumerate(node.input):
            if graph.is_constant(name):
                border, axis = graph.constant(node, index), attribute(node, "axis", 0)
                colour = border[0, 0, 0]
                before[axis] += border.shape[axis] if index == 0 else 0
    rows, positions, depth = graph.constant(packing, 1)[1:].tolist()
    blank_row = np.resize(colour, positions * depth)
    return Padding(before[1], 4 * before[2], (rows, positions, depth), blank_row)


def _zero_padding(shape: Shape, pads: Sequence[int], zero_point: NDArray[np.uint8]) -> Padding:
    top, left, bottom, right = pads
    rows, positions, depth = top + shape[0] + bottom, left + shape[1] + right, shape[2]
    blank_row = np.full(positions * depth, zero_point)
    return Padding(top, left * depth, (rows, positions, depth), blank_row)


def _table_of_pairs(activation: bytes) -> NDArray[np.uint16]:
    pairs = np.arange(1 << 16, dtype=np.uint16).view(np.uint8).reshape(1, 1, -1, 1)
    (results,) = open_session(activation, threads=1).run(None, {INPUT_NAME: pairs})
    return np.frombuffer(results.tobytes(), np.uint16)
