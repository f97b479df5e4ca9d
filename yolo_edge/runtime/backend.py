"""What `Detector` needs of a backend, and the choice between the two."""

from __future__ import annotations

from pathlib import Path
from typing import Callable, Dict, NamedTuple, Protocol, Union

from yolo_edge.errors import ModelError
from yolo_edge.runtime.decode import Floats, Thresholds
from yolo_edge.runtime.detections import Detections
from yolo_edge.runtime.frames import ColorOrder, DeviceFrame, Frame
from yolo_edge.runtime.record import Record, is_onnx
from yolo_edge.text import without_secrets

Checked = Union[Frame, DeviceFrame]
Steps = Dict[str, Callable[[], object]]


class Resources(NamedTuple):
    device: int = 0
    threads: int | None = None
    spin: bool = True


class Backend(Protocol):
    """Runs one frame at a time; `Turns` sees to that."""

    record: Record
    hardware: str

    def detect(self, frame: Checked, order: ColorOrder, thresholds: Thresholds) -> Detections: ...

    def start(self, frame: Checked, order: ColorOrder, thresholds: Thresholds) -> None:
        """With `finish`, the same as `detect`."""

    def finish(self) -> Detections: ...

    def steps(self, frame: Checked, order: ColorOrder, thresholds: Thresholds) -> Steps:
        """The same again, in parts that each wait for their work."""

    def last_grid(self) -> Floats: ...

    def new_frame(self, shape: tuple[int, ...]) -> Frame: ...

    def close(self) -> None: ...


def open_backend(model: Path, resources: Resources) -> Backend:
    if not model.is_file():
        raise ModelError(
            f"{without_secrets(str(model))} is not a file. Name an ONNX file from "
            "`yolo-edge export`, or an engine from `yolo-edge build`."
        )
    if is_onnx(model):
        from yolo_edge.runtime.cpu import CpuBackend

        return CpuBackend(model, resources)

    from yolo_edge.runtime.gpu import GpuBackend
    from yolo_edge.runtime.plan import PlanEngine

    record = Record.beside(model)
    return GpuBackend(record, resources, lambda gpu: PlanEngine(model, record, gpu))
