"""A model file in onnxruntime, less any stem that runs faster in bands."""

from __future__ import annotations

from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Iterator

from yolo_edge.artifact.onnx_file import verify_digest
from yolo_edge.artifact.record import Record
from yolo_edge.errors import InferenceError, ModelError, require
from yolo_edge.runtime.backend import Resources
from yolo_edge.runtime.cpu.bands import Bands, Draw
from yolo_edge.runtime.cpu.session import open_session
from yolo_edge.runtime.decode import Floats
from yolo_edge.spec import INPUT_NAME, OUTPUT_NAME

if TYPE_CHECKING:
    from yolo_edge.runtime.cpu.stem import Stage


class Network:
    def __init__(self, path: Path, record: Record, resources: Resources) -> None:
        spec, is_int8 = record.spec, record.precision == "int8"
        self.picture_shape = self._shape = spec.height, spec.width, 4
        self._stages: list[Stage] = []
        model: Path | bytes = path
        if verify_digest(path) and is_int8 and not record.graph_for:
            require("onnx", "cpu")
            from yolo_edge.runtime.cpu.cutting import cut_engine

            if cut := cut_engine(path, self.picture_shape):
                self._stages, model = cut
                self._shape = self._stages[-1].output_shape
        # On a graph for TensorRT, onnxruntime's own INT8 kernels would do other arithmetic.
        fuse_int8 = not (record.graph_for and is_int8)
        self._session = session = open_session(model, resources.threads, resources.spin, fuse_int8)
        if Record.from_metadata(session.get_modelmeta().custom_metadata_map, path) != record:
            raise ModelError(f"{path} was replaced while it was being opened. Try again.")
        inputs, outputs = session.get_inputs(), session.get_outputs()
        found = [(tensor.name, tuple(tensor.shape)) for tensor in (*inputs, *outputs)]
        self.takes_bytes = inputs[0].type == "tensor(uint8)"
        input_shape = (1, *self._shape) if self.takes_bytes else spec.input_shape
        wanted = [(INPUT_NAME, input_shape), (OUTPUT_NAME, spec.grid_shape)]
        if found != wanted:
            raise ModelError(
                f"{path} was changed after yolo-edge wrote it: it has {found}, not {wanted}. "
                "Export it again."
            )
        self.threads: int = session.get_session_options().intra_op_num_threads

    def grid_of_picture(self, picture: Draw, bands: Bands) -> Floats:
        """Each band of the picture is drawn on the thread that then takes it through the stem."""
        for stage in self._stages:
            picture = partial(stage.draw, picture)
        with _as_failed_frame():
            image = bands.draw(picture, self._shape)
        return self.grid_of(image)

    def grid_of(self, image: Any) -> Floats:
        with _as_failed_frame():
            grid: Floats = self._session.run(None, {INPUT_NAME: image})[0]
        return grid


@contextmanager
def _as_failed_frame() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        # onnxruntime's errors share no base. Any other may be the caller's, from a signal handler.
        if not type(error).__module__.startswith("onnxruntime"):
            raise
        raise InferenceError(f"The frame failed: {error}. Free memory if it is short.") from error
