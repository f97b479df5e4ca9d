"""Colour, resize and scale on the CPU: the twin of `cuda/kernels/preprocess.cu`."""

from __future__ import annotations

from typing import Any, Callable

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from yolo_edge.runtime.frames import COLOR_ORDERS, ColorOrder, Frame
from yolo_edge.runtime.regions import Region, cut_around
from yolo_edge.runtime.resize import WEIGHT_BITS, Placement, place_frame, sampling, tap_table
from yolo_edge.spec import ModelSpec

PILLOW_MODES = {(): "L", (4,): "RGBX"}  # as RGBA, the fourth byte would be opacity
BAND_PIXELS = 1 << 18

Resize = Callable[[Frame, str, Placement], Frame]


def float_input(
    frame: Frame,
    spec: ModelSpec,
    order: ColorOrder = COLOR_ORDERS["bgr"],
    resize: Resize | None = None,
) -> NDArray[np.float32]:
    """The export's input: RGB in 0..1, NCHW. A `resize` must give what `resize_bytes` does."""
    if spec.resize == "darknet":
        at = place_frame(spec, *order.size_of(frame.shape))
        resized = _pad(_interpolate(converted(frame, order, "rgba"), spec.resize, at), spec, at)
    else:
        resized = byte_input(frame, spec, order, resize or resize_bytes)[0]
    planes = resized.transpose(2, 0, 1)[np.newaxis, :3].astype(np.float32, order="C")
    planes *= np.float32(1 / 255)
    return planes


def byte_input(frame: Frame, spec: ModelSpec, order: ColorOrder, resize: Resize) -> Frame:
    """A CPU INT8 engine's input: NHWC, RGB and a spare byte."""
    at = place_frame(spec, *order.size_of(frame.shape))
    if order.is_yuv:  # two pixels share their colour, so they cannot be resized as they are
        frame, order = converted(frame, order, "rgb"), COLOR_ORDERS["rgb"]
    resized = resize(np.ascontiguousarray(frame), spec.resize, at)
    if order.channels == 3 and resized.shape[2] == 4:
        order = COLOR_ORDERS["bgra" if order.offsets[0] else "rgba"]
    return _pad(converted(resized, order, "rgba"), spec, at)[np.newaxis]


def crop(frame: Frame, order: ColorOrder, region: Region) -> tuple[Frame, ColorOrder]:
    frame, (left, top, width, height) = cut_around(frame, order, region)
    if order.is_yuv:
        frame, order = converted(frame, order, "rgb"), COLOR_ORDERS["rgb"]
    return frame[top : top + height, left : left + width], order


def _pad(resized: NDArray[Any], spec: ModelSpec, at: Placement) -> NDArray[Any]:
    if spec.letterbox is None:
        return resized
    image = np.full((spec.height, spec.width, 4), spec.letterbox.fill, resized.dtype)
    image[at.top : at.top + at.height, at.left : at.left + at.width] = resized
    return image


def converted(frame: Frame, order: ColorOrder, color: str) -> NDArray[Any]:
    """Packed, and as "bgr", "rgb" or "rgba". It may be the frame itself."""
    packed = np.ascontiguousarray(frame)
    if order == COLOR_ORDERS[color]:
        return packed
    return cv2.cvtColor(packed, getattr(cv2, order.opencv_name.format(color.upper())))


def _interpolate(rgbx: NDArray[Any], rule: str, to: Placement) -> NDArray[Any]:
    """Darknet's rule in floats. OpenCV 4's warp, good to 1/32 pixel, is enough for INT8 only."""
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


def pillow_across(frame: NDArray[Any], width: int) -> NDArray[Any]:
    """Three channels become four. It goes in bands, so that the wider copy stays in the cache."""
    rows = max(BAND_PIXELS // frame.shape[1], 1)
    bands = (frame[top : top + rows] for top in range(0, len(frame), rows))
    if frame.shape[2:] == (3,):
        bands = (cv2.cvtColor(band, cv2.COLOR_RGB2RGBA) for band in bands)
    return np.concatenate([pillow_resize(band, (width, len(band))) for band in bands])


def pillow_resize(frame: NDArray[Any], size: tuple[int, int]) -> NDArray[Any]:
    mode = PILLOW_MODES[frame.shape[2:]]
    image = Image.frombuffer(mode, (frame.shape[1], len(frame)), frame, "raw", mode, 0, 1)
    return np.asarray(image.resize(size, Image.Resampling.BILINEAR))


def resize_bytes(frame: NDArray[Any], rule: str, to: Placement) -> NDArray[Any]:
    """To whole grey levels. A spare fourth channel may be added."""
    height, width = frame.shape[:2]
    size = to.width, to.height
    if rule == "pillow":
        # Across, then down, as the kernel does: Pillow 13 would choose, and round differently.
        return pillow_resize(pillow_across(frame, to.width), size)
    if rule == "opencv":
        return cv2.resize(frame, size, interpolation=cv2.INTER_LINEAR)
    x, y = sampling(rule, width, to.width), sampling(rule, height, to.height)
    to_source = np.array([[x.step, 0, x.origin], [0, y.step, y.origin]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(frame, to_source, size, None, flags, cv2.BORDER_REPLICATE)
