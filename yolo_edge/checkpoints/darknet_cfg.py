"""Darknet's cfg files, read as Darknet reads them."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from pathlib import Path

from yolo_edge.errors import ModelError
from yolo_edge.files import read_lines
from yolo_edge.models.architecture import (
    Architecture,
    Centre,
    Connected,
    Convolution,
    Dropout,
    Layer,
    Local,
    MaxPool,
)
from yolo_edge.models.layers import ACTIVATIONS
from yolo_edge.spec import MAX_CLASSES, MAX_INPUT_SIDE

MAX_CFG_BYTES = 1 << 20
MAX_SECTIONS = 1000
MAX_VALUE = 1 << 21
MAX_WINDOW = 31
ALIASES = {"conv": "convolutional", "conn": "connected", "max": "maxpool", "network": "net"}
LATER_YOLO_SECTIONS = {"region", "yolo"}
# Each of these changes the weights' layout or the arithmetic unless it has this value.
FIXED_OPTIONS = {
    "antialiasing": 0, "binary": 0, "dilation": 1, "dontload": 0, "dontloadscales": 0,
    "flipped": 0, "groups": 1, "maxpool_depth": 0, "numload": 0, "xnor": 0,
}  # fmt: skip


@dataclass
class Section:
    path: Path
    line: int
    kind: str
    options: dict[str, str] = field(default_factory=dict)

    def error(self, problem: str) -> ModelError:
        return ModelError(
            f"{self.path}, [{self.kind}] at line {self.line}: {problem}. "
            "Use the YOLOv1 cfg that the weights were trained with."
        )

    def number(self, key: str, default: int, least: int = 1, most: int = MAX_VALUE) -> int:
        text = self.options.get(key, str(default))
        digits = re.match(r"\d{1,9}(?=$|[#;]|\.0*$)", text, re.ASCII)
        if not digits or not least <= int(digits[0]) <= most:
            raise self.error(f"{key} is {text[:40]!r}, and must be from {least} to {most}")
        return int(digits[0])

    def flag(self, key: str) -> bool:
        return self.number(key, 0, least=0) != 0

    def activation(self) -> str:
        name = self.options.get("activation", "logistic")
        if name not in ACTIVATIONS:
            raise self.error(f"activation {name[:40]!r} is not one of {', '.join(ACTIVATIONS)}")
        return name


def read_cfg(path: Path) -> Architecture:
    sections = _sections(path)
    if any(section.kind in LATER_YOLO_SECTIONS for section in sections):
        raise ModelError(f"{path} describes YOLOv2 or later. yolo-edge takes YOLOv1 only.")
    if any(section.kind == "softmax" for section in sections):
        raise ModelError(f"{path} is not a YOLOv1 cfg, but an image classifier's. Check the path.")
    if len(sections) < 3 or sections[0].kind != "net" or sections[-1].kind != "detection":
        raise ModelError(
            f"{path} is not a YOLOv1 cfg, which runs from [net] to [detection]. Check the path."
        )
    net, *body, detection = sections
    width, height = (net.number(key, 0, 2, MAX_INPUT_SIDE) for key in ("width", "height"))
    net.number("channels", 0, 3, 3)
    detection.number("coords", 1, 4, 4)
    layers = [layer for section in body for layer in _layers(section, width, height)]
    if not any(isinstance(layer, (Convolution, Local, Connected)) for layer in layers):
        raise detection.error("no layer before it has weights")
    return Architecture(
        width,
        height,
        tuple(layers),
        side=detection.number("side", 7),
        boxes=detection.number("num", 1),
        classes=detection.number("classes", 1, most=MAX_CLASSES),
        softmax=detection.flag("softmax"),
        root_sizes=detection.flag("sqrt"),
    )


def _sections(path: Path) -> list[Section]:
    sections: list[Section] = []
    for number, text in read_lines(path, MAX_CFG_BYTES):
        line = "".join(text.split())
        key, equals, value = line.partition("=")
        if line.startswith(("#", ";")):
            continue
        if line.startswith("["):
            kind = line[1:].partition("]")[0].lower()
            sections.append(Section(path, number, ALIASES.get(kind, kind)))
        elif not (sections and equals):
            raise ModelError(
                f"{path}, line {number}: {text[:40]!r} is not a [section] or a key=value in one. "
                "Check that this is a Darknet cfg."
            )
        elif key != key.lower():
            raise ModelError(
                f"{path}, line {number}: Darknet ignores {key[:40]!r} for its capitals, so the "
                "weights may not match it. Write it in lower case, or remove it."
            )
        else:
            sections[-1].options.setdefault(key, value)
    if len(sections) > MAX_SECTIONS:
        raise ModelError(f"{path} has over {MAX_SECTIONS} sections. Check that it is a YOLOv1 cfg.")
    return sections


def _layers(section: Section, width: int, height: int) -> list[Layer]:
    stride = section.number("stride", 1, most=MAX_WINDOW)
    for key, value in {**FIXED_OPTIONS, "stride_x": stride, "stride_y": stride}.items():
        if section.number(key, value, least=0) != value:
            raise section.error(f"{key}={section.options[key]} is not supported")
    size = section.number("size", stride if section.kind == "maxpool" else 1, most=MAX_WINDOW)
    batch_norm = section.flag("batch_normalize")
    if section.kind == "convolutional":
        padding = size // 2 if section.flag("pad") else section.number("padding", 0, 0, size)
        filters = section.number("filters", 1)
        return [Convolution(filters, size, stride, padding, batch_norm, section.activation())]
    if section.kind == "local":
        padding = section.number("pad", 0, least=0)
        if padding and size != 2 * padding + 1:  # Darknet's own sizes disagree otherwise
            raise section.error(f"pad={padding} needs size={2 * padding + 1}")
        return [Local(section.number("filters", 1), size, stride, padding, section.activation())]
    if section.kind == "connected":
        return [Connected(section.number("output", 1), batch_norm, section.activation())]
    if section.kind == "maxpool":
        return [MaxPool(size, stride, section.number("padding", size - 1, 0, 2 * size - 2))]
    if section.kind == "dropout":
        return [Dropout()]
    if section.kind == "crop":
        if (section.number("crop_width", 1), section.number("crop_height", 1)) != (width, height):
            raise section.error("a crop to another size than the input's is not supported")
        return [] if section.flag("noadjust") else [Centre()]
    raise section.error("this kind of layer is not part of YOLOv1")
