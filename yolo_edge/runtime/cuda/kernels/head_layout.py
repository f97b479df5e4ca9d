"""The memory and launch shapes of head.cu."""

from __future__ import annotations

import numpy as np

from yolo_edge.artifact.ends import Head
from yolo_edge.runtime.cuda.kernels.program import Buffer, Launch, Program, ceil_div

THREADS, GRID_THREADS = 1024, 128
FEWEST_BLOCK_ROWS = 8  # each block gathers the whole vector, which fewer rows would not repay
GROUP_BLOCKS_PER_SM = 4  # groups do not divide evenly among the SMs, so their blocks are smaller


def head_program(head: Head, multiprocessors: int) -> Program:
    values = Buffer(4 * (head.inputs + sum(len(layer.bias) for layer in head.layers)))
    grid, launches, first_output = Buffer(4 * len(head.grid)), [], head.inputs
    for layer in head.layers:
        groups, rows, columns = layer.weight.shape
        wanted = multiprocessors * (1 if groups == 1 else GROUP_BLOCKS_PER_SM)
        blocks = min(ceil_div(wanted, groups), ceil_div(rows, FEWEST_BLOCK_ROWS)), groups
        arrays = values, layer.sources, layer.weight, layer.scales, layer.bias
        numbers = first_output, rows, columns, float(layer.slope)
        kernel = "dense_int8" if layer.weight.dtype == np.int8 else "dense_fp16"
        launches.append(Launch(kernel, blocks, THREADS, (*arrays, *numbers)))
        first_output += groups * rows
    arguments = values, head.grid, head.softmaxes, grid, len(head.grid), head.softmaxes.shape[1]
    blocks = ceil_div(len(head.grid), GRID_THREADS), 1
    return Program(
        [*launches, Launch("arrange_grid", blocks, GRID_THREADS, arguments)], values, grid
    )
