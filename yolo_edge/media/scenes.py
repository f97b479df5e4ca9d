"""Seeded scenes of shapes: the demo's dataset, and frames for probes and timing."""

from __future__ import annotations

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

SHAPE_NAMES = ("circle", "square", "triangle")

_CIRCLE_ANGLES = np.linspace(0, 2 * np.pi, 48, endpoint=False)
_OUTLINES = (  # within the unit square, in the order of SHAPE_NAMES
    (np.stack([np.cos(_CIRCLE_ANGLES), np.sin(_CIRCLE_ANGLES)], axis=1) + 1) / 2,
    np.array([[0, 0], [1, 0], [1, 1], [0, 1]]),
    np.array([[0.5, 0], [1, 1], [0, 1]]),
)


class Scene(NamedTuple):
    frame: NDArray[np.uint8]  # BGR
    boxes: NDArray[np.float32]  # x1, y1, x2, y2 in pixels
    class_ids: NDArray[np.int32]


def make_textured_frame(seed: int, width: int, height: int) -> NDArray[np.uint8]:
    """A scene under noise at every scale, so that INT8 errs on it as on a photograph."""
    random = np.random.default_rng(seed)
    frame = make_scene(seed, width, height).frame.astype(np.float32)
    for cells in (4, 10, 25, 60, 120):
        noise = random.normal(0, 20, (cells, cells, 1)) + random.normal(0, 7, (cells, cells, 3))
        frame += cv2.resize(noise.astype(np.float32), (width, height))
    return frame.clip(0, 255).astype(np.uint8)


def make_scene(seed: int, width: int, height: int) -> Scene:
    """One to four bright shapes that do not touch, on a dim, mottled, noisy ground."""
    random = np.random.default_rng(seed)
    mottle = random.integers(10, 130, (3, 4, 3), dtype=np.uint8)
    frame = cv2.resize(mottle, (width, height), interpolation=cv2.INTER_LINEAR)
    boxes = np.empty((0, 4), np.float32)
    class_ids = []
    for _ in range(random.integers(2, 7)):
        size = random.uniform(0.2, 0.45) * min(width, height)
        corner = random.uniform(0, 1, 2) * (width - size, height - size)
        touches = ((corner < boxes[:, 2:]) & (corner + size > boxes[:, :2])).all(axis=1)
        if touches.any() or len(boxes) == 4:
            continue
        class_id = int(random.integers(len(SHAPE_NAMES)))
        colour = random.integers(40, 236, 3)
        colour[random.integers(3)] = random.integers(200, 236)
        outline = np.rint(corner + _OUTLINES[class_id] * size).astype(np.int32)
        cv2.fillConvexPoly(frame, outline, colour.tolist(), cv2.LINE_AA)
        boxes = np.vstack([boxes, np.hstack([corner, corner + size]).astype(np.float32)])
        class_ids.append(class_id)
    noise = random.integers(0, random.integers(2, 21), frame.shape, dtype=np.uint8)
    return Scene(np.add(frame, noise, dtype=np.uint8), boxes, np.array(class_ids, np.int32))
