"""The class that users put in their own code."""

from __future__ import annotations

import math
import os
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Callable, Generic, Iterable, Literal, Optional, TypeVar, Union

import numpy as np

from yolo_edge.artifact.record import Record, is_onnx
from yolo_edge.errors import InferenceError, InputError
from yolo_edge.runtime.backend import Backend, Resources, Task
from yolo_edge.runtime.decode import Floats, Thresholds
from yolo_edge.runtime.detections import Detections
from yolo_edge.runtime.frames import AnyFrame, Frame, check_frame, check_size, color_order
from yolo_edge.runtime.loading import open_backend
from yolo_edge.runtime.regions import Region, check_region
from yolo_edge.runtime.selection import Conf, Selection, class_numbers, number_within, whole_number
from yolo_edge.runtime.turns import Turns

DEFAULT_CONF = 0.2
DEFAULT_IOU = 0.4
DEFAULT_LIMIT = 100
DEFAULT_THRESHOLDS = Thresholds(DEFAULT_CONF, DEFAULT_IOU, DEFAULT_LIMIT)
WARM_UP_SHAPE = (480, 640, 3)
POLL_SECONDS = 0.0001

Roi = Optional[Iterable[float]]
Self = TypeVar("Self", bound="Detector")
T = TypeVar("T")


def default_conf(record: Record) -> float:
    return DEFAULT_CONF if record.conf is None else float(record.conf)


class _Setting(Generic[T]):
    """A part of a detector's selection. A change holds from the next frame on."""

    def __set_name__(self, owner: object, name: str) -> None:
        self._name = name

    def __get__(self, detector: Detector | None, owner: object = None) -> T:
        return self if detector is None else getattr(detector._selection, self._name)  # type: ignore[return-value]

    def __set__(self, detector: Detector, value: T) -> None:
        given: Any = value
        with detector._turns.lock:
            selection, names = detector._selection, detector.names
            if self._name == "conf":
                detector._selection = selection.with_conf(
                    given, default_conf(detector.record), names
                )
            else:
                checked: Any = class_numbers(given, names) if self._name == "classes" else given
                detector._selection = replace(selection, **{self._name: checked})


class Detector:
    """Finds objects in frames of any size, from any thread.

    >>> with Detector("engines/ckpt.int8.engine") as detector:
    ...     found = detector(frame)

    Args:
        model: a TensorRT engine with its record beside it, or an `.onnx` file, run on the CPU.
        conf: scores above this are kept; or a mapping from class to threshold. By default, and for
            classes left out, what `build --conf` stored, or else 0.2.
        iou: a box that overlaps a better one of its class by more is dropped; 1 turns NMS off.
        max_detections: how many of the best are returned; None for all.
        classes: the only classes to return, by name or index; None for all.
        device: the GPU's index.
        threads: CPU threads for an `.onnx` file; by default one per core that may be used.
        wait: "spin" for the lowest latency, "sleep" to leave waiting cores to other work.
    """

    def __init__(
        self,
        model: str | os.PathLike[str],
        *,
        conf: Conf | None = None,
        iou: float = DEFAULT_IOU,
        max_detections: int | None = DEFAULT_LIMIT,
        classes: Iterable[str | int] | None = None,
        device: int = 0,
        threads: int | None = None,
        wait: Literal["spin", "sleep"] = "spin",
    ) -> None:
        self._selection = Selection(DEFAULT_CONF, iou, max_detections)
        if wait not in ("spin", "sleep"):
            raise InputError(f'wait is {wait!r}; it must be "spin" or "sleep".')
        resources = Resources(
            whole_number("device", device, least=0),
            None if threads is None else whole_number("threads", threads),
            spin=wait == "spin",
        )
        self._pending: Pending | None = None
        self._model = Path(model)
        backend = self._open(self._model, resources)
        self.record, self.hardware = backend.record, backend.hardware
        self.names = self.record.spec.names
        reopen = partial(_reopen, self._model.absolute(), resources, self.record)
        self._turns = Turns(backend, reopen)
        try:
            self.classes, self.conf = classes, conf  # type: ignore[assignment]
            self(np.zeros(WARM_UP_SHAPE, np.uint8))
        except BaseException:
            self.close()
            raise

    conf = _Setting[Conf]()
    iou = _Setting[float]()
    max_detections = _Setting[Optional[int]]()
    classes = _Setting[Optional[Iterable[Union[str, int]]]]()

    def __call__(self, frame: AnyFrame, color: str = "bgr", *, roi: Roi = None) -> Detections:
        """Find the objects in one frame.

        Args:
            color: one of bgr, rgb, bgra, rgba, gray, yuyv, uyvy, nv12 and i420.
            roi: x1, y1, x2, y2 of the only region to look at. Boxes stay in the frame's pixels.
        """
        selection = self._selection
        task = _task(frame, color, roi, selection)
        return _answer(self._run(lambda backend: backend.detect(task)), selection, task.region)

    def submit(self, frame: AnyFrame, color: str = "bgr", *, roi: Roi = None) -> Pending:
        """Start on a frame and return. If the last one is still running, wait for that first."""
        selection = self._selection
        task = _task(frame, color, roi, selection)

        def start(backend: Backend) -> Pending:
            backend.start(task)
            self._pending = Pending(self, selection, task.region, frame)
            return self._pending

        return self._run(start)

    def time_stages(
        self, frame: AnyFrame, color: str = "bgr", *, roi: Roi = None
    ) -> dict[str, float]:
        """Milliseconds for each step of one frame, waiting after each."""
        task = _task(frame, color, roi, self._selection)

        def time_each(backend: Backend) -> dict[str, float]:
            times = {}
            for name, step in backend.steps(task).items():
                start = time.perf_counter()
                step()
                times[name] = 1000 * (time.perf_counter() - start)
            return times

        return self._run(time_each)

    def new_frame(self, height: int, width: int, color: str = "bgr") -> Frame:
        """An array to fill with frames, which the GPU reads without a copy on the host.

        The detector keeps it until it is closed, so ask once and reuse it.
        """
        order = color_order(color)
        check_size(height, width, order)
        return self._run(lambda backend: backend.new_frame(order.frame_shape(height, width)))

    def last_grid(self) -> Floats:
        """The network's output for the latest frame, before decoding."""
        return self._run(lambda backend: backend.last_grid())

    def close(self) -> None:
        """Free the engine. Inside a signal handler, that waits until the interrupted call ends."""
        self._turns.close(self._collect)

    def __repr__(self) -> str:
        record, state = self.record, ", closed" * self._turns.closed
        return (
            f"Detector({str(self._model)!r}, {record.backend} {record.precision} on "
            f"{self.hardware}, {len(self.names)} classes, conf={self.conf}, iou={self.iou}{state})"
        )

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _open(self, model: Path, resources: Resources) -> Backend:
        return open_backend(model, resources)

    def _run(self, action: Callable[[Backend], T]) -> T:
        def when_idle(backend: Backend) -> T:
            self._collect(backend)
            return action(backend)

        return self._turns.take(when_idle)

    def _collect(self, backend: Backend) -> None:
        """Give the frame in flight its outcome."""
        pending = self._pending
        if pending is None:
            return
        try:
            if pending._process != os.getpid():
                raise InferenceError(
                    "This frame was submitted before a fork, and only the parent gets its result."
                )
            pending._outcome = _answer(backend.finish(), pending._selection, pending._region)
        except InferenceError as error:
            pending._outcome = error
        self._pending = pending._frame = None


class Pending:
    """A submitted frame."""

    def __init__(
        self, detector: Detector, selection: Selection, region: Region | None, frame: object
    ) -> None:
        self._detector, self._selection, self._region = detector, selection, region
        self._frame = frame  # the GPU may read it in place
        self._process = os.getpid()
        self._outcome: Detections | InferenceError | None = None

    def __repr__(self) -> str:
        return f"Pending({'not collected yet' if self._outcome is None else repr(self._outcome)})"

    def result(self, timeout: float | None = None) -> Detections:
        """Wait for its detections. They stay available after later frames, and after closing.

        After `timeout` seconds it raises `TimeoutError`. The frame runs on, and you may ask again.
        """
        if timeout is not None:
            number_within("timeout", timeout, 0, math.inf)
        if self._outcome is None:
            try:
                self._wait(timeout)
            except InferenceError:
                if self._outcome is None:  # closing may just have given it one
                    raise
        if isinstance(self._outcome, InferenceError):
            raise self._outcome
        assert self._outcome is not None
        return self._outcome

    def _wait(self, timeout: float | None) -> None:
        def collect_if_done(backend: Backend) -> None:
            if self._process != os.getpid() or (self._outcome is None and backend.is_done()):
                self._detector._collect(backend)

        if timeout is None:
            return self._detector._run(lambda _: None)
        deadline = time.monotonic() + timeout
        while True:
            self._detector._turns.take_if_free(collect_if_done)
            if self._outcome is not None:
                return None
            if time.monotonic() >= deadline:
                raise TimeoutError(f"The frame has no result after {timeout:g} seconds.")
            time.sleep(POLL_SECONDS)


def _task(frame: AnyFrame, color: str, roi: Roi, selection: Selection) -> Task:
    checked, order = check_frame(frame, color)
    region = None if roi is None else check_region(roi, *order.size_of(checked.shape))
    return Task(checked, order, selection.thresholds, region)


def _answer(found: Detections, selection: Selection, region: Region | None) -> Detections:
    if region is not None:
        found = replace(found, boxes=found.boxes + np.array(region[:2] * 2, np.float32))
    return selection.apply(found)


def _reopen(model: Path, resources: Resources, record: Record) -> Backend:
    """For a forked process, which has none of onnxruntime's threads, and cannot use CUDA."""
    if not is_onnx(model):
        raise InferenceError(
            "This detector was made before a fork, and CUDA does not survive one. Make it in the "
            'child and not in the parent, or start the child with multiprocessing\'s "spawn".'
        )
    backend = open_backend(model, resources)
    if backend.record != record:
        raise InferenceError(f"{model} was replaced before the fork. Make a new detector.")
    return backend
