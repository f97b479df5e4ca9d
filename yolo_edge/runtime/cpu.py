"""The CPU backend: onnxruntime between the numpy twins of the two kernels."""

from __future__ import annotations

import platform
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, Callable

import numpy as np

from yolo_edge.errors import FrameError, ModelError
from yolo_edge.runtime.backend import Checked, Resources, Steps
from yolo_edge.runtime.banded import BandedResize
from yolo_edge.runtime.decode import Floats, Thresholds, decode
from yolo_edge.runtime.detections import Detections
from yolo_edge.runtime.frames import ColorOrder, DeviceFrame, Frame
from yolo_edge.runtime.preprocess import byte_input, float_input
from yolo_edge.runtime.record import Record
from yolo_edge.runtime.session import open_session
from yolo_edge.spec import INPUT_NAME, OUTPUT_NAME, ModelSpec


class CpuBackend:
    def __init__(self, model: Path, resources: Resources) -> None:
        self._session = open_session(model, resources.threads, resources.spin)
        self.record = Record.from_metadata(self._session.get_modelmeta().custom_metadata_map, model)
        if self.record.graph_for and self.record.precision == "int8":
            # onnxruntime's own INT8 kernels would not do TensorRT's arithmetic.
            del self._session
            self._session = open_session(model, resources.threads, resources.spin, fuse_int8=False)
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
        self._prepare: Callable[[Frame, ModelSpec, ColorOrder], Any] = float_input
        if takes_bytes:
            resize = BandedResize(resources) if spec.resize == "pillow" else None
            self._prepare = partial(byte_input, resize=resize)
        self._worker = ThreadPoolExecutor(1)  # its thread starts with the first submitted frame
        threads = self._session.get_session_options().intra_op_num_threads
        self.hardware = f"{platform.machine()} CPU, {threads} threads"

    def detect(self, frame: Checked, order: ColorOrder, thresholds: Thresholds) -> Detections:
        self._load(frame, order)
        return self._find(thresholds)

    def start(self, frame: Checked, order: ColorOrder, thresholds: Thresholds) -> None:
        self._load(frame, order)
        self._running = self._worker.submit(self._find, thresholds)

    def finish(self) -> Detections:
        return self._running.result()

    def steps(self, frame: Checked, order: ColorOrder, thresholds: Thresholds) -> Steps:
        return {
            "preprocess": partial(self._load, frame, order),
            "network": self._infer,
            "decode": partial(self._decode, thresholds),
        }

    def last_grid(self) -> Floats:
        return self._grid.copy()

    def new_frame(self, shape: tuple[int, ...]) -> Frame:
        return np.zeros(shape, np.uint8)

    def close(self) -> None:
        self._worker.shutdown(wait=False)  # a forgotten detector may be collected on that thread
        del self._session, self._prepare

    def _load(self, frame: Checked, order: ColorOrder) -> None:
        if isinstance(frame, DeviceFrame):
            raise FrameError(
                "The frame is on a GPU, and this model runs on the CPU. Copy it to a numpy array, "
                "or use a TensorRT engine."
            )
        self._image = self._prepare(frame, self.record.spec, order)
        self._size = frame.shape[1], frame.shape[0]

    def _find(self, thresholds: Thresholds) -> Detections:
        self._infer()
        return self._decode(thresholds)

    def _infer(self) -> None:
        self._grid: Floats = self._session.run(None, {INPUT_NAME: self._image})[0]

    def _decode(self, thresholds: Thresholds) -> Detections:
        return decode(self._grid, self.record.spec, thresholds, *self._size)
