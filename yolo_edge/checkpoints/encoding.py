"""What a network expects of its input, and what its raw output means: the keys of a spec file."""

from __future__ import annotations

from dataclasses import dataclass, replace

from yolo_edge.spec import Letterbox, ModelSpec

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)
CLASSES = "classes"
BOX_FIELDS = "xywhp"  # p is the confidence
LAYOUTS = ("cells", "planes", "blocks")
SIZE_RULES = ("image", "root", "cell", "root_cell", "exp", "exp_cell")
INPUT_KEYS = ("size", "resize", "letterbox", "upscale", "color", "divide_by", "mean", "std")


@dataclass(frozen=True)
class Encoding:
    """docs/export.md describes each field."""

    resize: str
    order: tuple[str, ...]  # CLASSES, and groups of BOX_FIELDS that repeat for each box

    size: tuple[int, int] = (448, 448)
    letterbox: int | None = None
    upscale: bool = True
    color: str = "rgb"
    divide_by: float = 255
    mean: tuple[float, float, float] = (0, 0, 0)
    std: tuple[float, float, float] = (1, 1, 1)

    side: int | None = None  # None: from the shape of the output
    boxes: int = 2
    layout: str = "cells"
    sigmoid: tuple[str, ...] = ()
    softmax: bool = False
    clamp: bool = False
    centres: str = "cell"
    sizes: str = "image"

    def has_sigmoid(self, field: str) -> bool:
        return field in fields_in(self.sigmoid)

    def with_sigmoid(self, part: str, wanted: bool) -> tuple[str, ...]:
        """`sigmoid`, with xy, wh, p or the classes put in or taken out."""
        parts = ("xy", "wh", "p", CLASSES)
        return tuple(
            x for x in parts if (wanted if x == part else self.has_sigmoid(fields_in((x,))[0]))
        )

    def with_input_of(self, other: Encoding) -> Encoding:
        return replace(self, **{key: getattr(other, key) for key in INPUT_KEYS})

    def model_spec(self, side: int, names: tuple[str, ...], boxes: int | None = None) -> ModelSpec:
        letterbox = None if self.letterbox is None else Letterbox(self.letterbox, self.upscale)
        return ModelSpec(side, boxes or self.boxes, names, *self.size, self.resize, letterbox)

    def describe_input(self) -> str:
        fit = "stretched"
        if self.letterbox is not None:
            fit = (
                f"letterboxed on grey {self.letterbox}{'' if self.upscale else ', never enlarged,'}"
            )
        steps = [f"divided by {self.divide_by:g}"] if self.divide_by != 1 else []
        steps += [f"minus {_numbers(self.mean)}"] if any(self.mean) else []
        steps += [f"over {_numbers(self.std)}"] if set(self.std) != {1} else []
        return (
            f"{self.size[0]}x{self.size[1]} {self.color.upper()}, {fit} by the {self.resize} rule, "
            f"{', '.join(steps) or 'unscaled'}"
        )

    def describe_output(self) -> str:
        squashing = [f"sigmoid on {' and '.join(self.sigmoid)}"] if self.sigmoid else []
        squashing += ["softmax on classes"] * self.softmax + ["clamped"] * self.clamp
        return (
            f"{self.layout} of {', '.join(self.order)}; {', '.join(squashing) or 'no squashing'}; "
            f"centres: {self.centres}, sizes: {self.sizes}"
        )


def fields_in(groups: tuple[str, ...]) -> list[str]:
    return [field for group in groups for field in ([group] if group == CLASSES else group)]


def _numbers(values: tuple[float, ...]) -> str:
    return f"({', '.join(f'{value:g}' for value in values)})"
