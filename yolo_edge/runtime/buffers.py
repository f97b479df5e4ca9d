"""Getting a frame to where the GPU can read it. Every call needs the context current."""

from __future__ import annotations

import math
import weakref
from typing import Any

import numpy as np

from yolo_edge.runtime.device import Gpu, never_destroy
from yolo_edge.runtime.frames import Frame

VECTOR_BYTES = 16  # the preprocessing kernel reads whole vectors, also across a frame's end


def mapped_array(gpu: Gpu, size: int) -> tuple[Frame, int]:
    """`size` pinned bytes, and the address at which the GPU sees them."""
    array = gpu.cuda.pagelocked_zeros(size, np.uint8, mem_flags=gpu.cuda.host_alloc_flags.DEVICEMAP)
    return array, int(array.base.get_device_pointer())


class FrameBuffers:
    """A Jetson reads pinned memory in place; a desktop GPU gets an upload from it."""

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

    def place(self, frame: Frame) -> int:
        """The frame's address on the GPU, packed, once the stream reaches this point."""
        pinned, address = self._lent.get(id(frame)) or self._stage(frame)
        if self._gpu.integrated:
            return address
        if frame.size > self._device_size:
            self._device = self._gpu.cuda.mem_alloc(frame.size + VECTOR_BYTES)
            self._device_size = frame.size
        self._gpu.cuda.memcpy_htod_async(self._device, pinned, self._stream)
        return int(self._device)

    def _stage(self, frame: Frame) -> tuple[Frame, int]:
        size = frame.size
        if size + VECTOR_BYTES > self._staging.size:
            self._staging, self._staging_address = mapped_array(self._gpu, size + VECTOR_BYTES)
        np.copyto(self._staging[:size].reshape(frame.shape), frame)
        return self._staging[:size], self._staging_address


def _free(gpu: Gpu, allocation: Any) -> None:
    with gpu:
        allocation.free()
