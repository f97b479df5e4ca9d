"""Colour, resize and scale on the CPU: the twin of `cuda/kernels/preprocess.cu`."""

from __future__ import annotations

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from yolo_edge.runtime.frames import COLOR_ORDERS, ColorOrder, Frame
from yolo_edge.runtime.regions import Region, cut_around
from yolo_edge.runtime.resize import WEIGHT_BITS, Placement, place_frame, tap_table
from yolo_edge.spec import ModelSpec

PILLOW_MODES = {(): "L", (4,): "RGBX"}  # as RGBA, the fourth byte would be opacity
BAND_PIXELS = 1 << 18


def float_input(
    frame: Frame, spec: ModelSpec, order: ColorOrder = COLOR_ORDERS["bgr"]
) -> NDArray[np.float32]:
    """The export's input: RGB in 0..1, NCHW."""
    at = place_frame(spec, *order.size_of(frame.shape))
    if spec.resize == "darknet":
        resized = _interpolate(converted(frame, order, "rgba"), spec.resize, at)
    else:
        resized = _resize_bytes(*without_yuv(frame, order), spec.resize, at)
    return as_planes(_pad(resized, spec, at))


def as_planes(rgbx: NDArray[Any]) -> NDArray[np.float32]:
    planes = rgbx.transpose(2, 0, 1)[np.newaxis, :3].astype(np.float32, order="C")
    planes *= np.float32(1 / 255)
    return planes


def without_yuv(frame: Frame, order: ColorOrder) -> tuple[Frame, ColorOrder]:
    """Two YUV pixels share their colour, so they cannot be resized or cut as they are."""
    return (converted(frame, order, "rgb"), COLOR_ORDERS["rgb"]) if order.is_yuv else (frame, order)


def crop(frame: Frame, order: ColorOrder, region: Region) -> tuple[Frame, ColorOrder]:
    frame, (left, top, width, height) = cut_around(frame, order, region)
    frame, order = without_yuv(frame, order)
    return frame[top : top + height, left : left + width], order


def _pad(resized: NDArray[Any], spec: ModelSpec, at: Placement) -> NDArray[Any]:
    if spec.letterbox is None:
        return resized
    image = np.full((spec.height, spec.width, 4), spec.letterbox.fill, resized.dtype)
    image[at.top : at.top + at.height, at.left : at.left + at.width] = resized
    return image


def converted(frame: NDArray[Any], order: ColorOrder, color: str) -> NDArray[Any]:
    """Packed, and as "bgr", "rgb" or "rgba". It may be the frame itself."""
    packed = np.ascontiguousarray(frame)
    if order == COLOR_ORDERS[color]:
        return packed
    return cv2.cvtColor(packed, getattr(cv2, order.opencv_name.format(color.upper())))


def _interpolate(rgbx: NDArray[Any], rule: str, to: Placement) -> NDArray[Any]:
    """Darknet's rule in floats. OpenCV 4's warp would be good only to 1/32 pixel."""
    rows = tap_table(rule, rgbx.shape[0], to.height)
    columns = tap_table(rule, rgbx.shape[1], to.width)
    pixels = rgbx.view(np.uint32)[..., 0]
    corners = pixels.take(rows[:, :2].T, axis=0).take(columns[:, :2].T, axis=2).view(np.uint8)
    down, across = (1 - t[:, 2].astype(np.float32) / 2**WEIGHT_BITS for t in (rows, columns))
    sides = _mix(corners[0], corners[1], down[:, np.newaxis, np.newaxis])
    return _mix(sides[:, 0], sides[:, 1], across.repeat(4)).reshape(to.height, to.width, 4)


def _mix(first: NDArray[Any], second: NDArray[Any], share: NDArray[Any]) -> NDArray[Any]:
    mixed: NDArray[Any] = np.subtract(second, first, dtype=np.float32)
    mixed *= share
    mixed += first
    return mixed


def _pillow_across(frame: NDArray[Any], width: int) -> NDArray[Any]:
    """Three channels become four. It goes in bands, so that the wider copy stays in the cache."""
    rows = max(BAND_PIXELS // frame.shape[1], 1)
    bands = (frame[top : top + rows] for top in range(0, len(frame), rows))
    if frame.shape[2:] == (3,):
        bands = (cv2.cvtColor(band, cv2.COLOR_RGB2RGBA) for band in bands)
    return np.concatenate([_pillow_resize(band, (width, len(band))) for band in bands])


def _pillow_resize(frame: NDArray[Any], size: tuple[int, int]) -> NDArray[Any]:
    mode = PILLOW_MODES[frame.shape[2:]]
    image = Image.frombuffer(mode, (frame.shape[1], len(frame)), frame, "raw", mode, 0, 1)
    return np.asarray(image.resize(size, Image.Resampling.BILINEAR))


def _resize_bytes(frame: Frame, order: ColorOrder, rule: str, to: Placement) -> Frame:
    """To RGB and a spare byte, in whole grey levels."""
    frame, size = np.ascontiguousarray(frame), (to.width, to.height)
    if rule == "opencv":
        return converted(cv2.resize(frame, size, interpolation=cv2.INTER_LINEAR), order, "rgba")
    if order.channels == 3:
        order = COLOR_ORDERS["bgra" if order.offsets[0] else "rgba"]
    # Across, then down, as the kernel does: Pillow 13 would choose, and round differently.
    return converted(_pillow_resize(_pillow_across(frame, to.width), size), order, "rgba")
