"""The CPU backend: onnxruntime, between a resize and the numpy twin of the decode kernel."""

from __future__ import annotations

import platform
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Callable, TypeVar

import numpy as np

from yolo_edge.artifact.record import Record
from yolo_edge.errors import FrameError, InferenceError
from yolo_edge.runtime.backend import Resources, Steps, Task
from yolo_edge.runtime.cpu.bands import Bands
from yolo_edge.runtime.cpu.network import Network
from yolo_edge.runtime.decode import Floats, Thresholds, decode
from yolo_edge.runtime.detections import Detections
from yolo_edge.runtime.frames import ColorOrder, DeviceFrame, Frame
from yolo_edge.runtime.preprocess import as_planes, crop, float_input
from yolo_edge.spec import ModelSpec
from yolo_edge.threads import Worker

T = TypeVar("T")
Run = Callable[[], Floats]  # the network, on one frame


class CpuBackend:
    def __init__(self, model: Path, record: Record, resources: Resources) -> None:
        self.record = record
        self._network = Network(model, record, resources)
        self._worker, self._bands = Worker(), Bands(self._network.threads, record.spec.height)
        self._pictures: ModuleType | None = None
        # Pillow gives a float model the same input, so a Jetson needs no numba for its reference.
        if self._network.takes_bytes or (record.spec.resize == "pillow" and find_spec("numba")):
            from yolo_edge.runtime.cpu import pictures  # numba takes a while to load

            self._pictures = pictures
        self.hardware = f"{platform.machine()} CPU, {self._network.threads} threads"

    def detect(self, task: Task) -> Detections:
        run = self._prepared(task, may_keep_frame=True)
        self._grid, found = _find(run, self.record.spec, task.thresholds, task.size)
        return found

    def start(self, task: Task) -> None:
        find = partial(_find, self._prepared(task), self.record.spec, task.thresholds, task.size)
        self._job = self._worker.submit(partial(_failing_alone, find))

    def is_done(self) -> bool:
        return self._job.is_done

    def finish(self) -> Detections:
        self._grid, found = self._job.result()
        return found

    def steps(self, task: Task) -> Steps:
        runs: list[Run] = []

        def network() -> None:
            self._grid = runs[-1]()

        return {
            "preprocess": lambda: runs.append(self._prepared(task)),
            "network": network,
            "decode": lambda: decode(self._grid, self.record.spec, task.thresholds, *task.size),
        }

    def last_grid(self) -> Floats:
        return self._grid.copy()

    def new_frame(self, shape: tuple[int, ...]) -> Frame:
        return np.zeros(shape, np.uint8)

    def close(self) -> None:
        self._worker.stop()  # Python aborts if it exits while a thread is inside onnxruntime
        self._bands.stop()
        del self._network

    def _prepared(self, task: Task, may_keep_frame: bool = False) -> Run:
        """What it returns shares no state, so an abandoned one harms nothing."""
        network, bands, spec = self._network, self._bands, self.record.spec
        frame, order = _in_region(task)
        if (pictures := self._pictures) is None:
            return partial(network.grid_of, float_input(frame, spec, order))
        picture = pictures.resized(frame, spec, order, exact=not network.takes_bytes)
        if not network.takes_bytes:
            (image,) = bands.draw(picture, network.picture_shape)
            return partial(network.grid_of, as_planes(image))
        if not may_keep_frame:
            picture = pictures.copied(bands.draw(picture, network.picture_shape))
        return partial(network.grid_of_picture, picture, bands)


def _in_region(task: Task) -> tuple[Frame, ColorOrder]:
    if isinstance(task.frame, DeviceFrame):
        raise FrameError(
            "The frame is on a GPU, and this model runs on the CPU. Copy it to a numpy array, "
            "or use a TensorRT engine."
        )
    return crop(task.frame, task.order, task.region) if task.region else (task.frame, task.order)


def _find(
    run: Run, spec: ModelSpec, thresholds: Thresholds, size: tuple[int, int]
) -> tuple[Floats, Detections]:
    grid = run()
    return grid, decode(grid, spec, thresholds, *size)


def _failing_alone(work: Callable[[], T]) -> T:
    """Whatever goes wrong on a job's thread is that frame's outcome, and no later frame's."""
    try:
        return work()
    except InferenceError:
        raise
    except Exception as error:
        raise InferenceError(f"The frame failed: {error!r}. Free memory if it is short.") from error
