"""Seeded stems and heads, each with an input."""

from __future__ import annotations

from functools import partial
from typing import Any, Sequence

import numpy as np

from benchmarks.gpu_check.twins import run_stem
from yolo_edge.artifact.ends import GRID_VALUE, DenseLayer, Head, Stem, StemLayer
from yolo_edge.runtime.decode import Floats


def make_stem(
    layers: Sequence[tuple[int, int, int, int]], size: tuple[int, int], int8: bool, seed: int = 0
) -> tuple[Stem, Floats]:
    """`layers` are (outputs, side, stride, padding). In INT8, the output saturates both ways."""
    random, inputs, made = np.random.default_rng(seed), 3, []
    for outputs, side, stride, padding in layers:
        weight = random.normal(0, 2 / (side * inputs**0.5), (outputs, inputs, side, side))
        bias = random.normal(-2, 3, outputs).astype(np.float32)
        slope = random.choice([0, 0.1, 0.9])
        made.append(StemLayer(weight.astype(np.float16), bias, stride, padding, float(slope)))
        inputs = outputs
    stem = Stem(tuple(made), -random.random(3, np.float32))
    image = random.random((1, 3, size[1], size[0]), np.float32)
    spread = float(np.quantile(np.abs(run_stem(stem, image)), 0.9))
    return stem._replace(scale=max(spread, 0.01) / 127 * int8), image


def make_head(
    inputs: int,
    layers: Sequence[tuple[int, int, int]],
    grid: tuple[int, int, int],
    kind: Any,
    seed: int = 0,
) -> tuple[Head, Floats]:
    """`layers` are (groups, rows, columns), and `grid` is S, B and C. Every squashing occurs."""
    random, count, made = np.random.default_rng(seed), inputs, []
    for groups, rows, columns in layers:
        sources = random.integers(0, count, (groups, columns), np.int32)
        steps = random.integers(-127, 128, (groups, rows, columns), np.int8).astype(kind)
        scales = (1 + random.random(groups * rows, np.float32)) / np.float32(100 * columns**0.5)
        bias, slope = random.standard_normal(groups * rows, np.float32), random.choice([0, 0.1, 1])
        made.append(DenseLayer(sources, steps, scales, bias, float(slope)))
        count += groups * rows
    side, boxes, classes = grid
    cells = np.zeros((side * side, 5 * boxes + classes), GRID_VALUE)
    cells["source"] = np.resize(random.permutation(np.arange(inputs, count)), cells.shape)
    cells["sigmoid"] = random.integers(0, 2, (len(cells), 1))
    cells["softmax"] = -1
    cells["softmax"][:, -classes:] = np.arange(len(cells))[:, np.newaxis]
    cells["low"] = random.choice([-np.inf, 0.01], cells.shape)
    cells["high"] = random.choice([np.inf, 0.9], cells.shape)
    cells["squared"] = random.integers(0, 2, cells.shape)
    cells["gain"] = random.choice([1, 1 / 7], cells.shape)
    head = Head(tuple(made), inputs, cells.ravel(), cells["source"][:, -classes:].copy())
    return head, random.standard_normal(inputs, np.float32)


# Between them, these launch every kernel.
STEMS = {
    "Fast YOLO's, odd sizes": partial(make_stem, [(16, 3, 1, 1), (32, 3, 1, 1)], (77, 45)),
    "YOLOv1's": partial(make_stem, [(64, 7, 2, 3)], (64, 48), seed=1),
    "spare channels": partial(make_stem, [(12, 7, 1, 0), (8, 3, 2, 2)], (51, 40), seed=2),
    "one wide layer": partial(make_stem, [(40, 3, 1, 1)], (18, 7), seed=3),
}
HEADS = {
    "50,176 columns": partial(make_head, 50176, [(1, 40, 50176)], (2, 1, 5)),
    "local, then dense": partial(make_head, 600, [(3, 9, 192), (1, 70, 48)], (3, 2, 3)),
}
