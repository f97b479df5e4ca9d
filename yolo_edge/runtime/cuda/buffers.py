"""Getting a frame to where the GPU can read it. Every call needs the context current."""

from __future__ import annotations

import math
import weakref
from typing import Any

import cv2
import numpy as np

from yolo_edge.errors import FrameError
from yolo_edge.runtime.cuda.device import Gpu
from yolo_edge.runtime.cuda.driver import device_of, wait_for_stream
from yolo_edge.runtime.frames import ColorOrder, DeviceFrame, Frame
from yolo_edge.runtime.turns import never_destroy

VECTOR_BYTES = 16  # the preprocessing kernel reads whole vectors, also across a frame's end
MOST_READ_IN_PLACE = 1 << 20  # up to here, reading across PCIe is quicker than an upload
PIECE_BYTES = 4 << 20  # one piece of a frame is uploaded while the next is copied


def mapped_array(gpu: Gpu, size: int) -> tuple[Frame, int]:
    """`size` pinned bytes, and the address at which the GPU sees them."""
    array = gpu.cuda.pagelocked_zeros(size, np.uint8, mem_flags=gpu.cuda.host_alloc_flags.DEVICEMAP)
    return array, int(array.base.get_device_pointer())


class FrameBuffers:
    """A Jetson reads pinned memory in place; a desktop GPU gets large frames uploaded from it."""

    def __init__(self, gpu: Gpu, stream: Any) -> None:
        self._gpu, self._stream = gpu, stream
        self._lent: dict[int, tuple[Frame, int]] = {}
        self._staging, self._staging_address = np.empty(0, np.uint8), 0
        self._device: Any = None
        self._device_size = 0

    def lend(self, shape: tuple[int, ...]) -> Frame:
        size = math.prod(shape)
        pinned, address = mapped_array(self._gpu, size + VECTOR_BYTES)
        # The caller's views may outlive the detector, and die on any thread.
        weakref.finalize(pinned, _free, self._gpu, pinned.base).atexit = False
        never_destroy(pinned.base)
        frame = pinned[:size].reshape(shape)
        self._lent[id(frame)] = frame, address
        return frame

    def accept(self, frame: DeviceFrame) -> int:
        """The address of a frame that is already on the GPU, once it has been written."""
        if device_of(frame.address) != self._gpu.index:
            raise FrameError(
                f"The frame is not in the memory of GPU {self._gpu.index}, where this detector "
                "runs. Move it there, or make the detector with that frame's `device`."
            )
        if frame.stream is not None:
            wait_for_stream(frame.stream)
        return frame.address

    def place(self, frame: Frame, order: ColorOrder) -> tuple[int, ColorOrder]:
        """The frame's address and order on the GPU, once the stream reaches this point."""
        lent = self._lent.get(id(frame))
        pinned, address = lent or self._staging_for(frame)
        if self._gpu.integrated or frame.size <= MOST_READ_IN_PLACE:
            return address, order if lent else _copy(frame, order, pinned)
        if frame.size > self._device_size:
            self._device = self._gpu.cuda.mem_alloc(frame.size + VECTOR_BYTES)
            self._device_size = frame.size
        address, pitch = int(self._device), frame.size // len(frame)
        step = len(frame) if lent else PIECE_BYTES // pitch
        for top in range(0, len(frame), step):
            rows = slice(top, top + step)
            placed = order if lent else _copy(frame[rows], order, pinned[rows])
            self._gpu.cuda.memcpy_htod_async(address + top * pitch, pinned[rows], self._stream)
        return address, placed

    def _staging_for(self, frame: Frame) -> tuple[Frame, int]:
        size = frame.size
        if size + VECTOR_BYTES > self._staging.size:
            self._staging, self._staging_address = mapped_array(self._gpu, size + VECTOR_BYTES)
        return self._staging[:size].reshape(frame.shape), self._staging_address


def _copy(frame: Frame, order: ColorOrder, target: Frame) -> ColorOrder:
    """One core copies a large frame too slowly. OpenCV uses all of them, if it may swap R and B."""
    if (
        order.channels < 3
        or frame.strides[1:] != (order.channels, 1)
        or frame.strides[0] < frame[0].size
    ):
        np.copyto(target, frame)
        return order
    cv2.cvtColor(frame, cv2.COLOR_BGR2RGB if order.channels == 3 else cv2.COLOR_BGRA2RGBA, target)
    return order._replace(offsets=order.offsets[::-1])


def _free(gpu: Gpu, allocation: Any) -> None:
    with gpu:
        allocation.free()
