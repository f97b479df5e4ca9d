"""The GPU backend: preprocess, network and decode in one captured graph, with one wait a frame."""

from __future__ import annotations

import warnings
from contextlib import suppress
from functools import partial
from typing import Callable, Tuple, TypeVar

import numpy as np

from yolo_edge.artifact.ends import Ends
from yolo_edge.artifact.record import Record
from yolo_edge.errors import InferenceError, SetupError
from yolo_edge.runtime.backend import Resources, Steps, Task
from yolo_edge.runtime.cuda.buffers import FrameBuffers, Placed
from yolo_edge.runtime.cuda.device import Gpu, open_gpu
from yolo_edge.runtime.cuda.driver import CapturedGraph, DriverError, is_running, spin_on_stream
from yolo_edge.runtime.cuda.kernels.launch import Kernels
from yolo_edge.runtime.cuda.kernels.layout import FrameDescription, rows_worth_thinning_to
from yolo_edge.runtime.cuda.network import Network, Trunk
from yolo_edge.runtime.decode import Floats, Thresholds
from yolo_edge.runtime.detections import Detections
from yolo_edge.runtime.frames import COLOR_ORDERS, DeviceFrame, Frame
from yolo_edge.runtime.regions import cut_around

NON_BLOCKING = 1  # CU_STREAM_NON_BLOCKING: never waits on the default stream that torch uses

T = TypeVar("T")
LoadEngine = Callable[[Gpu], Tuple[Trunk, Ends]]


class GpuBackend:
    """Makes the context current around the frame loop, and turns CUDA's errors into ours."""

    def __init__(self, record: Record, resources: Resources, load_engine: LoadEngine) -> None:
        self.record = record
        self.gpu = open_gpu(resources.device)
        self.hardware = self.gpu.name
        try:
            with self.gpu:
                self.loop = FrameLoop(self.gpu, record, resources.spin, load_engine)
        except (self.gpu.cuda.Error, DriverError) as error:
            raise SetupError(
                f"The detector could not start on {self.hardware}: {error}. Free GPU memory if it "
                "is short; the driver must be for CUDA 11.4 or later."
            ) from error

    def detect(self, task: Task) -> Detections:
        return self._on_gpu(lambda: self.loop.detect(task))

    def start(self, task: Task) -> None:
        self._on_gpu(lambda: self.loop.start(task))

    def is_done(self) -> bool:
        return self._on_gpu(lambda: not is_running(self.loop.stream.handle))

    def finish(self) -> Detections:
        return self._on_gpu(self.loop.finish)

    def steps(self, task: Task) -> Steps:
        steps = self.loop.steps(task)
        return {name: partial(self._on_gpu, step) for name, step in steps.items()}

    def last_grid(self) -> Floats:
        return self._on_gpu(self.loop.last_grid)

    def new_frame(self, shape: tuple[int, ...]) -> Frame:
        return self._on_gpu(lambda: self.loop.frames.lend(shape))

    def close(self) -> None:
        self._on_gpu(self.loop.close)

    def _on_gpu(self, action: Callable[[], T]) -> T:
        try:
            with self.gpu:
                return action()
        except (self.gpu.cuda.Error, DriverError) as error:
            raise InferenceError(
                f"{self.hardware} failed: {error}. Free GPU memory if it is short; "
                "if every frame now fails, restart the process."
            ) from error


class FrameLoop:
    """Owns everything on the device. Every call needs the context current."""

    def __init__(self, gpu: Gpu, record: Record, spin: bool, load_engine: LoadEngine) -> None:
        self._cuda = cuda = gpu.cuda
        self._spec = record.spec
        self.stream = cuda.Stream(NON_BLOCKING)
        sleep_flags = cuda.event_flags.BLOCKING_SYNC | cuda.event_flags.DISABLE_TIMING
        self._sleeper = None if spin else cuda.Event(sleep_flags)
        self.network = Network(gpu, self.stream, record.spec, *load_engine(gpu))
        self.frames = FrameBuffers(gpu, self.stream)
        self.kernels = Kernels(gpu, record.spec, self.stream)
        self._in_flight = False
        self._graph: CapturedGraph | None = None
        # TensorRT finishes its set-up on its first enqueue, which must not be captured.
        self.detect(Task(np.zeros((1, 1), np.uint8), COLOR_ORDERS["gray"], Thresholds(1, 1, 1)))
        try:
            self._graph = CapturedGraph(self.stream.handle, self._enqueue)
        except (cuda.Error, DriverError, InferenceError) as error:
            warnings.warn(
                f"CUDA graph capture failed ({error}), so each frame is enqueued step by step. "
                "The boxes are the same. For full speed, make the detector before other threads "
                "use the GPU.",
                RuntimeWarning,
                stacklevel=2,
            )

    def detect(self, task: Task) -> Detections:
        self.start(task)
        return self.finish()

    def start(self, task: Task) -> None:
        self._load(task)
        if self._graph:
            self._graph.launch()
        else:
            self._enqueue()

    def finish(self) -> Detections:
        self._wait()
        self._in_flight = False
        return self.kernels.detections()

    def steps(self, task: Task) -> Steps:
        def waited(enqueue: Callable[[], None]) -> None:
            enqueue()
            self._wait()

        enqueues: dict[str, Callable[[], None]] = {
            "copy": partial(self._load, task),
            "preprocess": self.enqueue_preprocess,
            "network": lambda: self.network.enqueue(self.stream),
            "decode": self.enqueue_decode,
        }
        return {name: partial(waited, enqueue) for name, enqueue in enqueues.items()}

    def enqueue_preprocess(self) -> None:
        self.kernels.enqueue_preprocess(self.network.image, self.network.image_format)

    def enqueue_decode(self) -> None:
        self.kernels.enqueue_decode(self.network.grid)

    def last_grid(self) -> Floats:
        grid = np.empty(self._spec.grid_shape, np.float32)
        self._cuda.memcpy_dtoh(grid, self.network.grid)
        return grid

    def close(self) -> None:
        # A failed GPU must not stop the rest being released.
        with suppress(self._cuda.Error, DriverError):
            self._wait()
        if self._graph:
            self._graph.destroy()
        # pycuda and TensorRT free an object when it is dropped, and an old traceback may still
        # hold its owner.
        self.network.close()
        self.frames.close()
        for owner in (self.kernels, self):
            vars(owner).clear()

    def _load(self, task: Task) -> None:
        if self._in_flight:  # a frame that failed or was interrupted may still read the buffers
            self._wait()
        self._in_flight = True
        frame, order, thresholds, region = task
        if isinstance(frame, DeviceFrame):
            placed, pitch = Placed(self.frames.accept(frame), order), frame.pitch(order)
        else:
            if region is not None and not self.frames.has_lent(frame):
                frame, region = cut_around(frame, order, region)
            rows = None if order.planes else rows_worth_thinning_to(self._spec, *task.size)
            placed, pitch = self.frames.place(frame, order, rows), frame.shape[1] * order.channels
        (address, order, thinned), (width, height) = placed, order.size_of(frame.shape)
        self.kernels.describe_frame(
            FrameDescription(address, width, height, pitch, order, thresholds, thinned, region)
        )

    def _enqueue(self) -> None:
        self.enqueue_preprocess()
        self.network.enqueue(self.stream)
        self.enqueue_decode()

    def _wait(self) -> None:
        if self._sleeper is None:
            spin_on_stream(self.stream.handle)
        else:
            self._sleeper.record(self.stream)
            self._sleeper.synchronize()
