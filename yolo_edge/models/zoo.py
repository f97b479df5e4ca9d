"""The published networks, for any S, B and C. Each takes 64 input pixels a cell."""

from __future__ import annotations

from yolo_edge.models.architecture import (
    Architecture,
    Centre,
    Connected,
    Convolution,
    Dropout,
    Layer,
    Local,
    MaxPool,
    output_count,
)

PIXELS_PER_CELL = 64


def yolov1(side: int = 7, boxes: int = 2, classes: int = 20) -> Architecture:
    """The paper's YOLO: 24 convolutions and 2 fully connected layers."""
    body = [Centre(), *_deep_convolutions(batch_norm=False), Connected(4096), Dropout()]
    return detector(body, side, boxes, classes)


def fast_yolo(side: int = 7, boxes: int = 2, classes: int = 20) -> Architecture:
    """The paper's Fast YOLO: 9 convolutions and 3 fully connected layers."""
    body = [
        Centre(),
        *_shallow_convolutions((1024, 1024, 1024), batch_norm=False),
        Connected(256, activation="linear"),
        Connected(4096),
        Dropout(),
    ]
    return detector(body, side, boxes, classes)


def yolo_small(side: int = 7, boxes: int = 2, classes: int = 20) -> Architecture:
    """The paper's YOLO with a 512-wide layer before the 4096-wide one."""
    convolutions = _deep_convolutions(batch_norm=False)
    body = [Centre(), *convolutions, Connected(512), Connected(4096), Dropout()]
    return detector(body, side, boxes, classes)


def yolov1_2016(side: int = 7, boxes: int = 3, classes: int = 20) -> Architecture:
    """Darknet's yolov1.cfg: batch norm, and a local layer for the first connected one."""
    body = [*_deep_convolutions(batch_norm=True), Local(256, 3, padding=1), Dropout()]
    return detector(body, side, boxes, classes)


def fast_yolo_2016(side: int = 7, boxes: int = 2, classes: int = 20) -> Architecture:
    """Darknet's yolov1-tiny.cfg: 8 convolutions with batch norm and one connected layer."""
    return detector(_shallow_convolutions((1024, 256), batch_norm=True), side, boxes, classes)


def detector(
    body: list[Layer], side: int, boxes: int, classes: int, pixels_per_cell: int = PIXELS_PER_CELL
) -> Architecture:
    """`body` followed by the linear layer that predicts the grid."""
    head = Connected(output_count(side, boxes, classes), activation="linear")
    size = side * pixels_per_cell
    return Architecture(size, size, (*body, head), side, boxes, classes)


def _shallow_convolutions(last_filters: tuple[int, ...], batch_norm: bool) -> list[Layer]:
    layers: list[Layer] = []
    for filters in (16, 32, 64, 128, 256, 512):
        layers += [Convolution(filters, 3, 1, 1, batch_norm), MaxPool()]
    return [*layers, *(Convolution(filters, 3, 1, 1, batch_norm) for filters in last_filters)]


def _deep_convolutions(batch_norm: bool) -> list[Layer]:
    def conv(filters: int, size: int, stride: int = 1) -> Layer:
        return Convolution(filters, size, stride, size // 2, batch_norm)

    return [
        conv(64, 7, stride=2), MaxPool(),
        conv(192, 3), MaxPool(),
        conv(128, 1), conv(256, 3), conv(256, 1), conv(512, 3), MaxPool(),
        *[conv(256, 1), conv(512, 3)] * 4, conv(512, 1), conv(1024, 3), MaxPool(),
        *[conv(512, 1), conv(1024, 3)] * 2,
        conv(1024, 3), conv(1024, 3, stride=2), conv(1024, 3), conv(1024, 3),
    ]  # fmt: skip
