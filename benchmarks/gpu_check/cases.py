"""Seeded models, grids and frames."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from yolo_edge.runtime.decode import Floats
from yolo_edge.runtime.frames import COLOR_ORDERS, Frame
from yolo_edge.spec import Letterbox, ModelSpec

# The demo model with its calibration, shipped so that a Jetson needs no torch. `make demo-export`
# writes it, and a test fails when today's code would write another.
DEMO_EXPORT = Path(__file__).with_name("demo.onnx")
LETTERBOXES = (None, Letterbox(0), Letterbox(114, upscale=False))


def make_spec(
    side: int = 7,
    boxes: int = 2,
    classes: int = 20,
    size: int = 448,
    resize: str = "opencv",
    letterbox: Letterbox | None = None,
) -> ModelSpec:
    return ModelSpec(side, boxes, tuple(map(str, range(classes))), size, size, resize, letterbox)


def random_frame(seed: int, width: int, height: int, color: str = "bgr") -> Frame:
    """An odd side is made even where the colour order needs that."""
    order = COLOR_ORDERS[color]
    width, height = width + width % 2 * order.is_yuv, height + height % 2 * bool(order.planes)
    shape = order.frame_shape(height, width)
    return np.random.default_rng(seed).integers(0, 256, shape, dtype=np.uint8)


def typical_grid(seed: int, spec: ModelSpec) -> Floats:
    """Like a trained network's: a few objects, each seen by several cells, among weak guesses."""
    random = np.random.default_rng(seed)
    cells = (spec.side, spec.side)
    boxes = random.uniform((0, 0, 0.1, 0.1, 0), (1, 1, 0.6, 0.6, 0.1), (*cells, spec.boxes, 5))
    classes = random.normal(0.01, 0.06, (*cells, spec.classes))
    for row, column in random.integers(0, spec.side, (4, 2)):
        near = slice(row, row + 2), slice(column, column + 2)
        boxes[near][..., 2:4] = random.uniform(0.3, 0.6, 2)
        boxes[near][..., 4] = random.uniform(0.3, 0.9, boxes[near].shape[:3])
        classes[near][..., random.integers(spec.classes)] = 0.9
    return _grid(boxes, classes)


def awkward_grid(seed: int, spec: ModelSpec) -> Floats:
    """Few distinct values, so scores and overlaps tie; some sizes are zero, negative or huge."""
    random = np.random.default_rng(seed)
    cells = (spec.side, spec.side)
    boxes = random.integers(-2, 5, (*cells, spec.boxes, 5)) / 4
    boxes[random.random(boxes.shape) < 0.01] = 3e38
    return _grid(boxes, random.integers(-1, 5, (*cells, spec.classes)) / 4)


def crowded_grid(seed: int, spec: ModelSpec) -> Floats:
    """Every class of every box scores above 0.25."""
    random = np.random.default_rng(seed)
    cells = (spec.side, spec.side)
    boxes = random.uniform((0, 0, 0.05, 0.05, 0.5), (1, 1, 0.7, 0.7, 1), (*cells, spec.boxes, 5))
    return _grid(boxes, random.uniform(0.51, 1, (*cells, spec.classes)))


GRID_KINDS = (typical_grid, awkward_grid, crowded_grid)


def _grid(boxes: NDArray[Any], classes: NDArray[Any]) -> Floats:
    cells = np.concatenate([boxes.reshape(*boxes.shape[:2], -1), classes], axis=2)
    return np.array(cells[np.newaxis], np.float32)
