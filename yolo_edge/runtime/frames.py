"""The colour orders that a frame may have, and the check of its shape."""

from __future__ import annotations

import os
import re
from typing import Any, NamedTuple, Protocol, Union

import numpy as np
from numpy.typing import NDArray

from yolo_edge.errors import FrameError, InputError

Frame = NDArray[np.uint8]

MAX_FRAME_SIDE = 16384
MAX_PITCH = 1 << 24
DEFAULT_STREAM = 1  # CU_STREAM_LEGACY


class CudaArray(Protocol):
    @property
    def __cuda_array_interface__(self) -> dict[str, Any]: ...


AnyFrame = Union[Frame, CudaArray]


class ColorOrder(NamedTuple):
    channels: int
    offsets: tuple[int, int, int]  # of R, G and B in a pixel; of Y, U and V in a pair of pixels
    is_yuv: bool
    opencv_name: str  # for cv2.cvtColor, with {} for the order to convert to
    planes: int = 0  # of colour, below the plane of Y: one of U and V pairs, or one of each

    def frame_shape(self, height: int, width: int) -> tuple[int, ...]:
        rows = height * 3 // 2 if self.planes else height
        return (rows, width) if self.channels == 1 else (rows, width, self.channels)

    def size_of(self, shape: tuple[int, ...]) -> tuple[int, int]:
        """The width and height of the picture in a frame of this shape."""
        return shape[1], shape[0] * 2 // 3 if self.planes else shape[0]


class DeviceFrame(NamedTuple):
    """A frame in a GPU's memory."""

    address: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    strides: tuple[int, ...] | None  # None when packed
    stream: int | None  # which may still be writing it

    def pitch(self, order: ColorOrder) -> int:
        return self.strides[0] if self.strides else self.shape[1] * order.channels

    def check_layout(self, order: ColorOrder) -> None:
        steps = zip(self.shape[1:], (self.strides or ())[1:], (order.channels, 1))
        packed = all(extent == 1 or step == wanted for extent, step, wanted in steps)
        if not (packed and 0 <= self.pitch(order) <= MAX_PITCH):
            raise FrameError(
                f"A frame on the GPU needs its pixels side by side, but its strides are "
                f"{self.strides}. Make it contiguous first."
            )


COLOR_ORDERS = {
    "bgr": ColorOrder(3, (2, 1, 0), False, "COLOR_BGR2{}"),
    "rgb": ColorOrder(3, (0, 1, 2), False, "COLOR_RGB2{}"),
    "bgra": ColorOrder(4, (2, 1, 0), False, "COLOR_BGRA2{}"),
    "rgba": ColorOrder(4, (0, 1, 2), False, "COLOR_RGBA2{}"),
    "gray": ColorOrder(1, (0, 0, 0), False, "COLOR_GRAY2{}"),
    "yuyv": ColorOrder(2, (0, 1, 3), True, "COLOR_YUV2{}_YUYV"),
    "uyvy": ColorOrder(2, (1, 0, 2), True, "COLOR_YUV2{}_UYVY"),
    "nv12": ColorOrder(1, (0, 0, 0), True, "COLOR_YUV2{}_NV12", planes=1),
    "i420": ColorOrder(1, (0, 0, 0), True, "COLOR_YUV2{}_I420", planes=2),
}


def color_order(color: str) -> ColorOrder:
    if not isinstance(color, str) or color not in COLOR_ORDERS:
        raise FrameError(f"color is {color!r}; it must be one of {', '.join(COLOR_ORDERS)}.")
    return COLOR_ORDERS[color]


def check_frame(frame: object, color: str) -> tuple[Frame | DeviceFrame, ColorOrder]:
    order = color_order(color)
    if not isinstance(frame, np.ndarray):
        frame = _on_device(frame)
    if frame.dtype != np.uint8:
        raise FrameError(
            f"The frame must be uint8, not {frame.dtype}. Pass pixels of 0 to 255, unnormalised."
        )
    if len(frame.shape) < 2 or frame.shape != order.frame_shape(*order.size_of(frame.shape)[::-1]):
        wanted = "(H*3/2)xW" if order.planes else f"HxWx{order.channels}".replace("x1", "")
        raise FrameError(
            f"A {color} frame must be {wanted}, not {frame.shape}. Pass one frame, channels "
            f"last, and name its order with color= ({', '.join(COLOR_ORDERS)})."
        )
    width, height = order.size_of(frame.shape)
    check_size(height, width, order)
    if isinstance(frame, DeviceFrame):
        frame.check_layout(order)
    elif order.channels == 3 and frame.strides[2] == -1:
        # `frame[..., ::-1]` is common, and numpy would copy it a byte at a time.
        return frame[..., ::-1], COLOR_ORDERS[color[::-1]]
    return frame, order


def _on_device(frame: object) -> DeviceFrame:
    interface = getattr(frame, "__cuda_array_interface__", None)
    if interface is None:
        raise FrameError(
            f"The frame must be a numpy array, not {type(frame).__name__}. {_how_to_convert(frame)}"
        )
    if interface.get("mask") is not None:
        raise FrameError("The frame is a masked array. Fill in its masked pixels first.")
    return DeviceFrame(
        int(interface["data"][0]),
        tuple(interface["shape"]),
        np.dtype(interface["typestr"]),
        interface.get("strides"),
        interface.get("stream", DEFAULT_STREAM),  # torch names none
    )


def _how_to_convert(frame: object) -> str:
    if frame is None:
        return "A failed OpenCV read gives None."
    if isinstance(frame, (str, os.PathLike)):
        return (
            "This is a path: read the picture with cv2.imread(path) first, or run "
            "`yolo-edge detect PATH`."
        )
    if isinstance(frame, (bytes, bytearray)):
        return "Decode an encoded picture with cv2.imdecode first."
    if type(frame).__module__.startswith("PIL."):
        return 'For a Pillow image, pass numpy.asarray(image.convert("RGB")) and color="rgb".'
    return "Use numpy.asarray(frame)."


def parse_size(name: str, given: str | tuple[int, int]) -> tuple[int, int]:
    text = "x".join(map(str, given)) if isinstance(given, (tuple, list)) else str(given)
    match = re.fullmatch(r"(\d{1,9})[xX](\d{1,9})", text)
    if not match:
        raise InputError(f"{name} is {given!r}; write it as WIDTHxHEIGHT, such as 640x480.")
    width, height = map(int, match.groups())
    check_size(height, width, COLOR_ORDERS["bgr"])
    return width, height


def check_size(height: int, width: int, order: ColorOrder) -> None:
    if not (0 < height <= MAX_FRAME_SIDE and 0 < width <= MAX_FRAME_SIDE):
        raise FrameError(
            f"The frame is {width}x{height}; each side must be 1 to {MAX_FRAME_SIDE} pixels."
        )
    if order.is_yuv and width % 2:
        raise FrameError(f"YUV pixels come in pairs, so the width must be even, not {width}.")
    if order.planes and height % 2:
        raise FrameError(f"Rows share their colour, so the height must be even, not {height}.")
