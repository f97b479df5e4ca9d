"""Darknet's .weights files. They have no magic number, so the size must match to the byte."""

from __future__ import annotations

import math
import struct
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from yolo_edge.checkpoints.checkpoint import Checkpoint, darknet_encoding
from yolo_edge.checkpoints.darknet_cfg import read_cfg
from yolo_edge.checkpoints.darknet_state import adopt_darknet_state
from yolo_edge.errors import ModelError
from yolo_edge.models import zoo
from yolo_edge.models.architecture import Architecture, Connected, Convolution, Local
from yolo_edge.models.network import Network

SHORT_HEADER, LONG_HEADER = 16, 20
OFFICIAL = {  # by the bytes after the header
    1_086_814_200: ("the paper's YOLO", zoo.yolov1()),
    375_881_720: ("yolo-small", zoo.yolo_small()),
    180_357_496: ("the paper's Fast YOLO", zoo.fast_yolo()),
    108_399_800: ("yolov1-tiny", zoo.fast_yolo_2016()),
    789_312_972: ("yolov1, 3 boxes", zoo.yolov1_2016(boxes=3)),
    777_018_872: ("yolov1, 2 boxes", zoo.yolov1_2016(boxes=2)),
}
LATER_YOLOS = {  # by the same measure: the published full and tiny networks, for COCO and VOC
    **dict.fromkeys(
        (203_934_244, 202_704_244, 64_701_540, 63_471_540, 44_948_584, 44_948_580), "YOLOv2"
    ),
    **dict.fromkeys((248_007_028, 35_434_936), "YOLOv3"),
    **dict.fromkeys((257_717_620, 24_251_256), "YOLOv4"),
}
ALEXEYAB_VERSION = (0, 2, 5)
BATCH_NORM_KEYS = ("bn.weight", "bn.bias", "bn.running_mean", "bn.running_var")


class Header(NamedTuple):
    size: int
    transposed: bool  # connected weights are [in, out], as before December 2015
    standard_batch_norm: bool


def read_darknet(path: Path, cfg: Path | None) -> Checkpoint:
    with path.open("rb") as file:
        header = _read_header(file)
        payload = path.stat().st_size - header.size
        if cfg is None:
            title, architecture = _official(path, payload)
        else:
            title, architecture = cfg.name, read_cfg(cfg)
        network = Network.without_weights(architecture)
        needed = 4 * sum(map(math.prod, network.stored_shapes().values()))
        if payload != needed:
            raise ModelError(
                f"{path} holds {max(payload, 0):,} bytes of weights, but {cfg} needs {needed:,}. "
                "Use the cfg that it was trained with, or download it again if it is cut short."
            )
        state = _read_state(file, network, header.transposed)
    try:
        adopt_darknet_state(network, state, header.standard_batch_norm)
    except ModelError as error:
        raise ModelError(f"{path}: {error}") from error
    encoding = darknet_encoding(architecture, "darknet")
    return Checkpoint(network, encoding, f"Darknet ({title})", voc_order=True)


def read_backbone(path: Path, architecture: Architecture) -> Network | None:
    """A new network whose first convolutions are the file's, if it holds exactly those."""
    with path.open("rb") as file:
        header = _read_header(file)
        payload, shapes = path.stat().st_size - header.size, {}
        for key, shape in Network.without_weights(architecture).stored_shapes().items():
            if not key.endswith(("conv.weight", *BATCH_NORM_KEYS)):
                return None
            shapes[key] = shape
            if key.endswith("running_var") and payload == 4 * sum(map(math.prod, shapes.values())):
                break
        else:
            return None
        count, network = int(key.split(".")[1]) + 1, Network(architecture)
        state = _read_state(file, network, header.transposed, count)
    front = nn.ModuleDict({"layers": network.layers[:count]})
    adopt_darknet_state(front, state, header.standard_batch_norm)
    return network


def _read_header(file: BinaryIO) -> Header:
    major, minor, revision = struct.unpack("<3i", file.read(12).ljust(12, b"\0"))
    versioned = 0 <= major < 1000 and 0 <= minor < 1000
    size = LONG_HEADER if versioned and major * 10 + minor >= 2 else SHORT_HEADER
    file.seek(size)
    return Header(size, not versioned, (major, minor, revision) == ALEXEYAB_VERSION)


def _official(path: Path, payload: int) -> tuple[str, Architecture]:
    size = path.stat().st_size
    if payload in OFFICIAL:
        return OFFICIAL[payload]
    for header in (SHORT_HEADER, LONG_HEADER):
        if later := LATER_YOLOS.get(size - header):
            raise ModelError(
                f"{path} is a {later} file, whatever its name says. yolo-edge takes YOLOv1 only: "
                "run `yolo-edge export` on yolov1.weights or yolov1-tiny.weights."
            )
    raise ModelError(
        f"{path} is not a PyTorch checkpoint, and no official Darknet network has its size "
        f"({size:,} bytes). {_nearest(payload)}If it is your own network, add --cfg; if it is cut "
        "short or over-long, copy it again."
    )


def _nearest(payload: int) -> str:
    size = min(OFFICIAL, key=lambda size: abs(size - payload))
    if abs(size - payload) > size // 10:
        return ""
    how = "longer" if payload > size else "shorter"
    return f"It is {abs(size - payload):,} bytes {how} than {OFFICIAL[size][0]}. "


def _read_state(
    file: BinaryIO, network: Network, transposed: bool, count: int | None = None
) -> dict[str, Tensor]:
    shapes, state = network.stored_shapes(), {}

    def read(key: str) -> Tensor:
        return torch.from_numpy(np.fromfile(file, "<f4", math.prod(shapes[key])))

    for index, layer in enumerate(network.architecture.layers[:count]):
        if not isinstance(layer, (Convolution, Local, Connected)):
            continue
        part = "linear" if isinstance(layer, Connected) else "conv"
        bias, weight, norm = f"{part}.bias", f"{part}.weight", []
        if not isinstance(layer, Local) and layer.batch_norm:
            bias, norm = "bn.bias", ["bn.weight", "bn.running_mean", "bn.running_var"]
        order = [bias, weight, *norm] if isinstance(layer, Connected) else [bias, *norm, weight]
        for name in order:
            key = f"layers.{index}.{name}"
            values = read(key)
            if name == "linear.weight" and transposed:
                values = values.reshape(shapes[key][::-1]).T.contiguous()
            elif name == bias and isinstance(layer, Local):
                values = values.reshape(layer.filters, -1).T
            state[key] = values.reshape(shapes[key])
    return state
