"""Getting a frame to where the GPU can read it. Every call needs the context current."""

from __future__ import annotations

import math
import weakref
from functools import lru_cache
from typing import Any, Iterable, Iterator, NamedTuple

import cv2
import numpy as np

from yolo_edge.errors import FrameError
from yolo_edge.runtime.cuda.device import Gpu
from yolo_edge.runtime.cuda.driver import device_of, wait_for_stream
from yolo_edge.runtime.cuda.row_copier import RowCopier
from yolo_edge.runtime.frames import ColorOrder, DeviceFrame, Frame
from yolo_edge.runtime.resize import Rows
from yolo_edge.runtime.turns import never_destroy

VECTOR_BYTES = 16  # the preprocessing kernel reads whole vectors, also across a frame's end
MOST_READ_IN_PLACE = 1 << 20  # up to here, reading across PCIe is quicker than an upload
PIECE_BYTES = 4 << 20  # one piece of a frame is uploaded while the next is copied


class Placed(NamedTuple):
    address: int
    order: ColorOrder
    thinned: bool = False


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
        self._copier = RowCopier()

    def lend(self, shape: tuple[int, ...]) -> Frame:
        size = math.prod(shape)
        pinned, address = mapped_array(self._gpu, size + VECTOR_BYTES)
        # The caller's views may outlive the detector, and die on any thread.
        weakref.finalize(pinned, _free, self._gpu, pinned.base).atexit = False
        never_destroy(pinned.base)
        frame = pinned[:size].reshape(shape)
        self._lent[id(frame)] = frame, address
        return frame

    def has_lent(self, frame: Frame) -> bool:
        return id(frame) in self._lent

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

    def place(self, frame: Frame, order: ColorOrder, rows: Rows | None = None) -> Placed:
        """Where the frame is, once the stream gets here. If it is copied, `rows` are enough."""
        self._copier.settle()
        pieces: Iterable[slice]
        lent, pitch = self._lent.get(id(frame)), frame.size // len(frame)
        if lent:
            (pinned, address), pieces = lent, [slice(0, len(frame))]
        elif rows is not None:
            pinned, address = self._staging_for((len(rows), *frame.shape[1:]))
            pieces = self._copier.copy(frame, rows, pinned)
        else:
            pinned, address = self._staging_for(frame.shape)
            # One core copies a large frame too slowly. OpenCV uses all, if it may swap R and B.
            is_packed = frame.strides[1:] == (order.channels, 1) and frame.strides[0] >= pitch
            if swaps := order.channels >= 3 and is_packed:
                order = _swapped(order)
            step = len(frame) if self._gpu.integrated else PIECE_BYTES // pitch
            pieces = _copy_in_pieces(frame, pinned, step, swaps)
        if uploads := not self._gpu.integrated and pinned.size > MOST_READ_IN_PLACE:
            address = self._device_for(pinned)
        for piece in pieces:
            if uploads:
                start = address + piece.start * pitch
                self._gpu.cuda.memcpy_htod_async(start, pinned[piece], self._stream)
        return Placed(address, order, not lent and rows is not None)

    def close(self) -> None:
        self._copier.stop()
        vars(self).clear()

    def _device_for(self, frame: Frame) -> int:
        if frame.size > self._device_size:
            self._device = self._gpu.cuda.mem_alloc(frame.size + VECTOR_BYTES)
            self._device_size = frame.size
        return int(self._device)

    def _staging_for(self, shape: tuple[int, ...]) -> tuple[Frame, int]:
        size = math.prod(shape)
        if size + VECTOR_BYTES > self._staging.size:
            self._staging, self._staging_address = mapped_array(self._gpu, size + VECTOR_BYTES)
        return self._staging[:size].reshape(shape), self._staging_address


@lru_cache(maxsize=None)
def _swapped(order: ColorOrder) -> ColorOrder:
    return order._replace(offsets=order.offsets[::-1])


def _copy_in_pieces(frame: Frame, target: Frame, step: int, swaps: bool) -> Iterator[slice]:
    """Gives each piece of `target` once it is written."""
    for top in range(0, len(frame), step):
        piece = slice(top, top + step)
        if swaps:
            swap = cv2.COLOR_BGR2RGB if frame.shape[2] == 3 else cv2.COLOR_BGRA2RGBA
            cv2.cvtColor(frame[piece], swap, target[piece])
        else:
            np.copyto(target[piece], frame[piece])
        yield piece


def _free(gpu: Gpu, allocation: Any) -> None:
    with gpu:
        allocation.free()
