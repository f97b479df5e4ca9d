"""What `Detector` needs of a backend."""

from __future__ import annotations

from typing import Callable, Dict, NamedTuple, Protocol

from yolo_edge.artifact.record import Record
from yolo_edge.runtime.decode import Floats, Thresholds
from yolo_edge.runtime.detections import Detections
from yolo_edge.runtime.frames import ColorOrder, DeviceFrame, Frame
from yolo_edge.runtime.regions import Region

Steps = Dict[str, Callable[[], object]]


class Resources(NamedTuple):
    device: int = 0
    threads: int | None = None
    spin: bool = True


class Task(NamedTuple):
    frame: Frame | DeviceFrame
    order: ColorOrder
    thresholds: Thresholds
    region: Region | None = None  # the boxes are counted from its corner

    @property
    def size(self) -> tuple[int, int]:
        """The width and height of what is looked at."""
        return self.region[2:] if self.region else self.order.size_of(self.frame.shape)


class Backend(Protocol):
    """Runs one frame at a time. Calls may come from any thread, but never two at once.

    A frame belongs to the caller, and has been through `check_frame`. What a method returns
    belongs to the caller too. A call may be abandoned part-way by an exception from a signal
    handler, and the next one must still work.
    """

    record: Record
    hardware: str

    def detect(self, task: Task) -> Detections:
        """Run one frame to its end. No started frame may be waiting for `finish`."""

    def start(self, task: Task) -> None:
        """Begin a frame. One from `new_frame` or on a GPU is read until `finish` returns."""

    def is_done(self) -> bool:
        """Whether `finish` would return at once."""

    def finish(self) -> Detections:
        """Wait for the started frame. If that frame failed, raise `InferenceError`."""

    def steps(self, task: Task) -> Steps:
        """`detect` in named parts, for timing. Call them in order; each waits for its work."""

    def last_grid(self) -> Floats:
        """A copy of the network's output for the latest frame that ran to its end."""

    def new_frame(self, shape: tuple[int, ...]) -> Frame:
        """A zeroed array that this backend reads fastest. It stays valid after `close`."""

    def close(self) -> None:
        """Wait for any running frame, and free everything. It is the last call."""
