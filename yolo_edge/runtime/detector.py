"""The class that users put in their own code."""

from __future__ import annotations

import numbers
import os
import threading
import weakref
from pathlib import Path
from typing import Literal, TypeVar

import numpy as np

from yolo_edge.errors import InferenceError, InputError
from yolo_edge.runtime.backend import Backend, Resources, open_backend
from yolo_edge.runtime.decode import Floats, Thresholds
from yolo_edge.runtime.detections import Detections
from yolo_edge.runtime.frames import Frame, check_frame, check_size, color_order
from yolo_edge.spec import MAX_CANDIDATES

DEFAULT_CONF = 0.2
DEFAULT_IOU = 0.4
DEFAULT_LIMIT = 100
DEFAULT_THRESHOLDS = Thresholds(DEFAULT_CONF, DEFAULT_IOU, DEFAULT_LIMIT)
WARM_UP_SHAPE = (480, 640, 3)

Self = TypeVar("Self", bound="Detector")


class Detector:
    """Finds objects in frames of any size, from any thread.

    >>> with Detector("engines/ckpt.int8.engine") as detector:
    ...     found = detector(frame)

    Args:
        model: a TensorRT engine with its record beside it, or an `.onnx` file, run on the CPU.
        conf: scores above this are kept.
        iou: a box that overlaps a better one of its class by more is dropped; 1 turns NMS off.
        max_detections: how many of the best are returned; None for all.
        device: the GPU's index.
        threads: CPU threads for an `.onnx` file; by default one per core that may be used.
        wait: "spin" for the lowest latency, "sleep" to leave waiting cores to other work.
    """

    def __init__(
        self,
        model: str | os.PathLike[str],
        *,
        conf: float = DEFAULT_CONF,
        iou: float = DEFAULT_IOU,
        max_detections: int | None = DEFAULT_LIMIT,
        device: int = 0,
        threads: int | None = None,
        wait: Literal["spin", "sleep"] = "spin",
    ) -> None:
        limit = (
            MAX_CANDIDATES if max_detections is None else _whole("max_detections", max_detections)
        )
        self._thresholds = Thresholds(
            _fraction("conf", conf), _fraction("iou", iou), min(limit, MAX_CANDIDATES)
        )
        if wait not in ("spin", "sleep"):
            raise InputError(f'wait is {wait!r}; it must be "spin" or "sleep".')
        resources = Resources(
            _whole("device", device, least=0),
            None if threads is None else _whole("threads", threads),
            spin=wait == "spin",
        )
        self._lock = threading.Lock()
        self._backend = self._open(Path(model), resources)
        self._close = weakref.finalize(self, _close_backend, self._backend, self._lock)
        self.record = self._backend.record
        self.names = self.record.spec.names
        self.hardware = self._backend.hardware
        try:
            self(np.zeros(WARM_UP_SHAPE, np.uint8))
        except BaseException:
            self.close()
            raise

    def __call__(self, frame: Frame, color: str = "bgr") -> Detections:
        """`color` is one of bgr, rgb, bgra, rgba, gray, yuyv and uyvy."""
        order = check_frame(frame, color)
        with self._lock:
            return self._live_backend().detect(frame, order, self._thresholds)

    def new_frame(self, height: int, width: int, color: str = "bgr") -> Frame:
        """An array to fill with frames, which the GPU reads without a copy on the host.

        The detector keeps it until it is closed, so ask once and reuse it.
        """
        order = color_order(color)
        check_size(height, width, order)
        with self._lock:
            return self._live_backend().new_frame(order.frame_shape(height, width))

    def last_grid(self) -> Floats:
        """The network's output for the latest frame, before decoding."""
        with self._lock:
            return self._live_backend().last_grid()

    def close(self) -> None:
        self._close()

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _open(self, model: Path, resources: Resources) -> Backend:
        return open_backend(model, resources)

    def _live_backend(self) -> Backend:
        if not self._close.alive:
            raise InferenceError("This detector is closed. Make a new one.")
        return self._backend


def _close_backend(backend: Backend, lock: threading.Lock) -> None:
    with lock:
        backend.close()


def _fraction(name: str, value: object) -> float:
    if not isinstance(value, numbers.Real) or not 0 <= float(value) <= 1:
        raise InputError(f"{name} is {value!r}; it must be a number from 0 to 1.")
    return float(value)


def _whole(name: str, value: object, least: int = 1) -> int:
    if not isinstance(value, numbers.Integral) or int(value) < least:
        raise InputError(f"{name} is {value!r}; it must be a whole number, {least} or more.")
    return int(value)
