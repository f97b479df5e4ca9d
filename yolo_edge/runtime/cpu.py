"""The CPU backend: onnxruntime between the numpy twins of the two kernels."""

from __future__ import annotations

import platform
from functools import partial
from pathlib import Path
from typing import Any, Callable

import numpy as np

from yolo_edge.errors import ModelError
from yolo_edge.runtime.backend import Resources
from yolo_edge.runtime.banded import BandedResize
from yolo_edge.runtime.decode import Floats, Thresholds, decode
from yolo_edge.runtime.detections import Detections
from yolo_edge.runtime.frames import ColorOrder, Frame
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
        threads = self._session.get_session_options().intra_op_num_threads
        self.hardware = f"{platform.machine()} CPU, {threads} threads"

    def detect(self, frame: Frame, order: ColorOrder, thresholds: Thresholds) -> Detections:
        spec = self.record.spec
        image = self._prepare(frame, spec, order)
        self._grid: Floats = self._session.run(None, {INPUT_NAME: image})[0]
        return decode(self._grid, spec, thresholds, frame.shape[1], frame.shape[0])

    def last_grid(self) -> Floats:
        return self._grid.copy()

    def new_frame(self, shape: tuple[int, ...]) -> Frame:
        return np.zeros(shape, np.uint8)

    def close(self) -> None:
        del self._session, self._prepare
