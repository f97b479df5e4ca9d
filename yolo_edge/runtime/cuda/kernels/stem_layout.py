"""The memory and launch shapes of stem.cu."""

from __future__ import annotations

from typing import Any, NamedTuple, Sequence

import numpy as np
from numpy.typing import NDArray

from yolo_edge.artifact.ends import Stem, StemLayer
from yolo_edge.runtime.cuda.kernels.program import Buffer, Launch, Program, ceil_div

LEAST_CAPABILITY = (8, 0)
THREADS, WARP_PIXELS = 128, 8
KERNEL_WINDOWS = ((3, 4), (3, 16), (7, 4))  # the side, and the padded channels
QUAD, TILE = 4, 8  # values that a thread loads at once; channels that one product makes
INT8_CHANNELS = 32  # in a block of TensorRT's CHW32
# Enough warps to fill an SM; past that, a warp does better to keep its weights for more rows.
WARPS_PER_SM, MOST_WARP_ROWS = 32, 8


class Planes(NamedTuple):
    """FP16, channels last, inside a border of zeros. With no border, this is TensorRT's HWC8."""

    width: int
    height: int
    channels: int
    border: int

    @property
    def pitch(self) -> int:
        return self.width + 2 * self.border

    @property
    def size(self) -> int:
        return 2 * self.channels * self.pitch * (self.height + 2 * self.border)


def has_kernel(weight_shape: Sequence[int], first: bool) -> bool:
    _, inputs, rows, columns = weight_shape
    return rows == columns and (rows, QUAD if first else _padded(inputs)) in KERNEL_WINDOWS


def stem_program(stem: Stem, width: int, height: int, multiprocessors: int) -> Program:
    source = Planes(width, height, QUAD, stem.layers[0].padding)
    buffers, launches = [Buffer(source.size)], []
    for layer, following in zip(stem.layers, [*stem.layers[1:], None]):
        sides = map(layer.output_side, (source.width, source.height))
        border, scale = (following.padding, 0.0) if following else (0, stem.scale)
        target = Planes(*sides, _padded(len(layer.weight)), border)  # type: ignore[call-arg]
        size, strides = _output_layout(target, int8=bool(scale))
        buffers.append(Buffer(size))
        tiles = 2 if target.channels <= 2 * TILE and not scale else 4
        blocks = ceil_div(target.channels, tiles * TILE)
        row_warps = ceil_div(target.width, WARP_PIXELS)
        rows = row_warps * target.height * blocks // (WARPS_PER_SM * multiprocessors)
        rows = min(max(rows, 1), MOST_WARP_ROWS)
        offsets, across = _offsets(layer, source), layer.stride * source.channels // QUAD
        bias = np.pad(layer.bias, (0, -len(layer.bias) % (tiles * TILE)))
        arguments: tuple[Any, ...] = (
            *(buffers[-2], offsets, _fragments(layer, source.channels, tiles), bias, buffers[-1]),
            *(target.width, target.height, rows, across, across * source.pitch, *strides),
            *(float(layer.slope), 1 / scale if scale else 0.0),
        )
        grid = ceil_div(32 * row_warps * ceil_div(target.height, rows), THREADS), blocks
        launches.append(Launch(f"stem_{len(offsets) // 4}_{tiles}", grid, THREADS, arguments))
        source = target
    return Program(launches, buffers[0], buffers[-1])


def _padded(channels: int) -> int:
    return ceil_div(channels, TILE) * TILE


def _steps(side: int, channels: int) -> int:
    return ceil_div(side * side * channels, 4 * QUAD)


def _output_layout(target: Planes, int8: bool) -> tuple[int, tuple[int, ...]]:
    """The size in bytes, and the fields of `Shape` from `channels` on."""
    if int8:
        blocks, row = ceil_div(target.channels, INT8_CHANNELS), INT8_CHANNELS * target.width
        block = row * target.height
        return blocks * block, (blocks * INT8_CHANNELS, 0, INT8_CHANNELS, row, block)
    pixel = 2 * target.channels
    start = pixel * target.border * (target.pitch + 1)
    return target.size, (target.channels, start, pixel, pixel * target.pitch, 2 * 4 * TILE)


def _offsets(layer: StemLayer, source: Planes) -> NDArray[np.int32]:
    """Each quad of a window, from its first. The spare ones meet zero weights."""
    side, quads = layer.weight.shape[2], source.channels // QUAD
    y, x, quad = np.indices((side, side, quads), np.int32).reshape(3, -1)
    return np.pad((y * source.pitch + x) * quads + quad, (0, -len(quad) % 4))


def _fragments(layer: StemLayer, channels: int, tiles: int) -> NDArray[Any]:
    """The weights in the order in which a warp's threads hold them for `mma`."""
    outputs, inputs, side, _ = layer.weight.shape
    spare = (0, -outputs % (tiles * TILE)), (0, channels - inputs), (0, 0), (0, 0)
    rows = np.pad(layer.weight, spare).transpose(0, 2, 3, 1).reshape(-1, side * side * channels)
    steps = _steps(side, channels)
    rows = np.pad(rows, ((0, 0), (0, 4 * QUAD * steps - rows.shape[1])))
    # Outputs: block, column // 2, tile // 2, tile % 2, column % 2. Inputs: step, thread, value.
    split = rows.reshape(-1, 4, tiles // 2, 2, 2, steps, 4, QUAD)
    return np.ascontiguousarray(split.transpose(0, 5, 2, 1, 4, 6, 3, 7))
