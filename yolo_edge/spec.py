"""What the rest of the product knows about a model, whichever project trained it."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any, Mapping

from yolo_edge.errors import ModelError

INPUT_NAME = "image"
OUTPUT_NAME = "grid"
RESIZE_RULES = ("darknet", "opencv", "pillow")

MAX_INPUT_SIDE = 4096
MAX_BOXES = 4096
MAX_CLASSES = 4096
MAX_CANDIDATES = 1 << 20

VOC_NAMES = (
    "aeroplane", "bicycle", "bird", "boat", "bottle", "bus", "car", "cat", "chair", "cow",
    "diningtable", "dog", "horse", "motorbike", "person", "pottedplant", "sheep", "sofa", "train",
    "tvmonitor",
)  # fmt: skip


@dataclass(frozen=True)
class Letterbox:
    """The frame keeps its proportions, centred on a background of this grey level."""

    fill: int
    upscale: bool = True

    def __post_init__(self) -> None:
        if not (isinstance(self.fill, int) and 0 <= self.fill <= 255):
            raise ModelError(f"The letterbox's grey is {self.fill!r}; it must be 0 to 255.")


@dataclass(frozen=True)
class ModelSpec:
    """A model that takes RGB in 0..1 and gives the canonical grid.

    Each of the grid's `side` x `side` cells holds (x, y, w, h, confidence) for each of its
    `boxes`, then one value per class. x and y are in cells from the cell's corner; w and h are
    fractions of the input.
    """

    side: int
    boxes: int
    names: tuple[str, ...]
    width: int
    height: int
    resize: str
    letterbox: Letterbox | None = None  # None stretches the frame over the input

    def __post_init__(self) -> None:
        for what, value, least, most in (
            ("grid side", self.side, 1, MAX_BOXES),
            ("number of boxes (S*S*B)", self.box_count, 1, MAX_BOXES),
            ("number of classes", self.classes, 1, MAX_CLASSES),
            ("number of candidates (S*S*B*C)", self.candidate_count, 1, MAX_CANDIDATES),
            ("input width", self.width, 2, MAX_INPUT_SIDE),
            ("input height", self.height, 2, MAX_INPUT_SIDE),
        ):
            if not (isinstance(value, int) and least <= value <= most):
                raise ModelError(f"The model's {what} is {value}; it must be {least} to {most}.")
        for name in self.names:
            if re.search(r"[\x00-\x1f\x7f-\x9f]", name):  # these would steer a terminal
                raise ModelError(f"The class name {name!r} has a control character. Rename it.")
        if self.resize not in RESIZE_RULES:
            raise ModelError(
                f"The resize rule is {self.resize!r}; it must be one of {', '.join(RESIZE_RULES)}."
            )

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> ModelSpec:
        letterbox = fields.get("letterbox") and Letterbox(**fields["letterbox"])
        return cls(**{**fields, "names": tuple(fields["names"]), "letterbox": letterbox})

    @property
    def classes(self) -> int:
        return len(self.names)

    @property
    def box_count(self) -> int:
        return self.side * self.side * self.boxes

    @property
    def candidate_count(self) -> int:
        return self.box_count * self.classes

    @property
    def input_shape(self) -> tuple[int, int, int, int]:
        return (1, 3, self.height, self.width)

    @property
    def grid_shape(self) -> tuple[int, int, int, int]:
        return (1, self.side, self.side, 5 * self.boxes + self.classes)
