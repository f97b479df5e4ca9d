"""The CPU backend: onnxruntime between the numpy twins of the two kernels."""

from __future__ import annotations

import platform
from functools import partial
from pathlib import Path
from typing import Any, Callable, TypeVar

import numpy as np

from yolo_edge.artifact.onnx_file import verify_digest
from yolo_edge.artifact.record import Record
from yolo_edge.errors import FrameError, InferenceError, ModelError
from yolo_edge.runtime.backend import Resources, Steps, Task
from yolo_edge.runtime.cpu.matmul_resize import MatmulResize
from yolo_edge.runtime.cpu.pillow_resize import PillowResize
from yolo_edge.runtime.cpu.session import open_session
from yolo_edge.runtime.decode import Floats, decode
from yolo_edge.runtime.detections import Detections
from yolo_edge.runtime.frames import ColorOrder, DeviceFrame, Frame
from yolo_edge.runtime.preprocess import Resize, byte_input, crop, float_input, resize_bytes
from yolo_edge.spec import INPUT_NAME, OUTPUT_NAME, ModelSpec
from yolo_edge.threads import Worker

T = TypeVar("T")


class CpuBackend:
    def __init__(self, model: Path, record: Record, resources: Resources) -> None:
        self.record = record
        verify_digest(model)
        # On a graph for TensorRT, onnxruntime's own INT8 kernels would do other arithmetic.
        fuse_int8 = not (self.record.graph_for and self.record.precision == "int8")
        self._session = open_session(model, resources.threads, resources.spin, fuse_int8)
        loaded = self._session.get_modelmeta().custom_metadata_map
        if Record.from_metadata(loaded, model) != self.record:
            raise ModelError(f"{model} was replaced while it was being opened. Try again.")
        inputs, outputs = self._session.get_inputs(), self._session.get_outputs()
        found = [(tensor.name, tuple(tensor.shape)) for tensor in (*inputs, *outputs)]
        takes_bytes = inputs[0].type == "tensor(uint8)"
        spec = self.record.spec
        input_shape = (1, spec.height, spec.width, 4) if takes_bytes else spec.input_shape
        wanted = [(INPUT_NAME, input_shape), (OUTPUT_NAME, spec.grid_shape)]
        if found != wanted:
            raise ModelError(
                f"{model} was changed after yolo-edge wrote it: it has {found}, not {wanted}. "
                "Export it again."
            )
        threads = self._session.get_session_options().intra_op_num_threads
        self._worker, self._pillow = Worker(), PillowResize(threads)
        resize: Resize = resize_bytes
        if spec.resize == "pillow":
            resize = MatmulResize(resources) if takes_bytes else self._pillow
        self._prepare: Callable[[Frame, ModelSpec, ColorOrder], Any] = partial(
            byte_input if takes_bytes else float_input, resize=resize
        )
        self.hardware = f"{platform.machine()} CPU, {threads} threads"

    def detect(self, task: Task) -> Detections:
        self._grid, found = self._prepared(task)()
        return found

    def start(self, task: Task) -> None:
        self._job = self._worker.submit(partial(_failing_alone, self._prepared(task)))

    def is_done(self) -> bool:
        return self._job.is_done

    def finish(self) -> Detections:
        self._grid, found = self._job.result()
        return found

    def steps(self, task: Task) -> Steps:
        images: list[Any] = []

        def network() -> None:
            self._grid = _infer(self._session, images[-1])

        return {
            "preprocess": lambda: images.append(self._preprocess(task)),
            "network": network,
            "decode": lambda: decode(self._grid, self.record.spec, task.thresholds, *task.size),
        }

    def last_grid(self) -> Floats:
        return self._grid.copy()

    def new_frame(self, shape: tuple[int, ...]) -> Frame:
        return np.zeros(shape, np.uint8)

    def close(self) -> None:
        self._worker.stop()  # Python aborts if it exits while a thread is inside onnxruntime
        self._pillow.stop()
        del self._session, self._prepare

    def _preprocess(self, task: Task) -> Any:
        frame, order = task.frame, task.order
        if isinstance(frame, DeviceFrame):
            raise FrameError(
                "The frame is on a GPU, and this model runs on the CPU. Copy it to a numpy array, "
                "or use a TensorRT engine."
            )
        if task.region is not None:
            frame, order = crop(frame, order, task.region)
        return self._prepare(frame, self.record.spec, order)

    def _prepared(self, task: Task) -> Callable[[], tuple[Floats, Detections]]:
        """The rest of the frame's work. It shares no state, so an abandoned one harms nothing."""
        session, spec, image = self._session, self.record.spec, self._preprocess(task)
        thresholds, (width, height) = task.thresholds, task.size

        def find() -> tuple[Floats, Detections]:
            grid = _infer(session, image)
            return grid, decode(grid, spec, thresholds, width, height)

        return find


def _failing_alone(work: Callable[[], T]) -> T:
    """Whatever goes wrong on a job's thread is that frame's outcome, and no later frame's."""
    try:
        return work()
    except InferenceError:
        raise
    except Exception as error:
        raise InferenceError(f"The frame failed: {error!r}. Free memory if it is short.") from error


def _infer(session: Any, image: Any) -> Floats:
    try:
        grid: Floats = session.run(None, {INPUT_NAME: image})[0]
    except Exception as error:
        # onnxruntime's errors share no base. Any other may be the caller's, from a signal handler.
        if not type(error).__module__.startswith("onnxruntime"):
            raise
        raise InferenceError(f"The frame failed: {error}. Free memory if it is short.") from error
    return grid
