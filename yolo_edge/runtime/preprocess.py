"""Colour, resize and scale on the CPU: the twin of `kernels/preprocess.cu`."""

from __future__ import annotations

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from yolo_edge.runtime.frames import COLOR_ORDERS, ColorOrder, Frame
from yolo_edge.runtime.resize import WEIGHT_BITS, sampling, tap_table
from yolo_edge.spec import ModelSpec


def float_input(
    frame: Frame, spec: ModelSpec, order: ColorOrder = COLOR_ORDERS["bgr"]
) -> NDArray[np.float32]:
    """The export's input: RGB in 0..1, NCHW."""
    rgbx = _to_rgbx(frame, order)
    resized = _interpolate(rgbx, spec) if spec.resize == "darknet" else _resize(rgbx, spec)
    planes = resized.transpose(2, 0, 1)[np.newaxis, :3].astype(np.float32, order="C")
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


def _interpolate(rgbx: NDArray[Any], spec: ModelSpec) -> NDArray[Any]:
    """Darknet's rule in floats. OpenCV 4's warp, good to 1/32 pixel, is enough for INT8 only."""
    rows = tap_table(spec.resize, rgbx.shape[0], spec.height)
    columns = tap_table(spec.resize, rgbx.shape[1], spec.width)
    pixels = rgbx.view(np.uint32)[..., 0]
    corners = pixels.take(rows[:, :2].T, axis=0).take(columns[:, :2].T, axis=2).view(np.uint8)
    down, across = (1 - t[:, 2].astype(np.float32) / 2**WEIGHT_BITS for t in (rows, columns))
    sides = _mix(corners[0], corners[1], down[:, np.newaxis, np.newaxis])
    return _mix(sides[:, 0], sides[:, 1], across.repeat(4)).reshape(spec.height, spec.width, 4)


def _mix(first: NDArray[Any], second: NDArray[Any], share: NDArray[Any]) -> NDArray[Any]:
    mixed: NDArray[Any] = np.subtract(second, first, dtype=np.float32)
    mixed *= share
    mixed += first
    return mixed


def _resize(rgbx: NDArray[Any], spec: ModelSpec) -> NDArray[Any]:
    """To whole grey levels."""
    height, width = rgbx.shape[:2]
    size = spec.width, spec.height
    if spec.resize == "pillow":
        image = Image.frombuffer("RGBX", (width, height), rgbx, "raw", "RGBX", 0, 1)
        # Across, then down, as the kernel does: Pillow 13 would choose, and round differently.
        across = image.resize((spec.width, height), Image.Resampling.BILINEAR)
        return np.asarray(across.resize(size, Image.Resampling.BILINEAR))
    if spec.resize == "opencv":
        return cv2.resize(rgbx, size, interpolation=cv2.INTER_LINEAR)
    x, y = sampling(spec.resize, width, spec.width), sampling(spec.resize, height, spec.height)
    to_source = np.array([[x.step, 0, x.origin], [0, y.step, y.origin]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(rgbx, to_source, size, None, flags, cv2.BORDER_REPLICATE)
