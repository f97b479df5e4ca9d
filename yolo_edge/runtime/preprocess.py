"""Colour, resize and scale on the CPU: the twin of `kernels/preprocess.cu`."""

from __future__ import annotations

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from yolo_edge.runtime.frames import COLOR_ORDERS, ColorOrder, Frame
from yolo_edge.runtime.resize import sampling
from yolo_edge.spec import ModelSpec


def float_input(
    frame: Frame, spec: ModelSpec, order: ColorOrder = COLOR_ORDERS["bgr"]
) -> NDArray[np.float32]:
    """The export's input: RGB in 0..1, NCHW."""
    rgbx = _to_rgbx(frame, order)
    if spec.resize == "darknet":  # the one rule that does not round to grey levels
        rgbx = rgbx.astype(np.float32)
    planes = _resize(rgbx, spec).transpose(2, 0, 1)[np.newaxis, :3].astype(np.float32, order="C")
    planes *= np.float32(1 / 255)
    return planes


def byte_input(frame: Frame, spec: ModelSpec, order: ColorOrder) -> Frame:
    """A CPU INT8 engine's input: NHWC, RGB and a spare byte."""
    return _resize(_to_rgbx(frame, order), spec)[np.newaxis]


def _to_rgbx(frame: Frame, order: ColorOrder) -> NDArray[Any]:
    """Four channels, which every library here is fastest on."""
    packed = np.ascontiguousarray(frame)
    if order.opencv_to_rgba is None:
        return packed
    return cv2.cvtColor(packed, getattr(cv2, order.opencv_to_rgba))


def _resize(rgbx: NDArray[Any], spec: ModelSpec) -> NDArray[Any]:
    height, width = rgbx.shape[:2]
    size = spec.width, spec.height
    if spec.resize == "pillow":
        image = Image.frombuffer("RGBX", (width, height), rgbx, "raw", "RGBX", 0, 1)
        return np.asarray(image.resize(size, Image.Resampling.BILINEAR))
    if spec.resize == "opencv":
        return cv2.resize(rgbx, size, interpolation=cv2.INTER_LINEAR)
    x, y = sampling(spec.resize, width, spec.width), sampling(spec.resize, height, spec.height)
    to_source = np.array([[x.step, 0, x.origin], [0, y.step, y.origin]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(rgbx, to_source, size, None, flags, cv2.BORDER_REPLICATE)
