"""What `build` and `export` need of a target."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Collection, NamedTuple, Protocol

from yolo_edge.artifact.calibration import TargetCalibration
from yolo_edge.artifact.record import Record
from yolo_edge.graph.graph import Graph
from yolo_edge.quantize.tensors import CalibrationTarget
from yolo_edge.targets.check import Checks


@dataclass
class BuildInput:
    """An export that has been opened for one target. Writing it uses up its graph."""

    graph: Graph
    record: Record  # the engine's, but for what only the target can add
    checks: Checks
    calibration: TargetCalibration | None  # for INT8
    overflowing: list[str]  # the nodes that must not run in FP16


class Written(NamedTuple):
    record: Record
    trtexec_flags: list[str] | None = None  # for a graph that TensorRT has yet to build


class Target(CalibrationTarget, Protocol):
    """Knows which tensors it quantizes, how a graph is lowered for it, and how that is written."""

    suffix: str  # of its files' default names
    default_precision: str
    device: int  # the GPU that its files are checked on, if they need one

    def prepare(self, output: Path) -> list[Path]:
        """Raise if this machine cannot write `output`. Returns any further files to be written."""

    def can_run(self) -> bool:
        """Whether this machine can run, and so check, what `write` makes."""

    def precisions(
        self, graph: Graph, calibration: TargetCalibration, overflowing: Collection[str]
    ) -> dict[str, str]:
        """For each layer of an INT8 engine: "INT8", or what it runs in instead, and why."""

    def fall_back(self) -> Target | None:
        """After `write` or its check has failed: a plainer target that may still work."""

    def write(self, source: BuildInput, scratch: Path, output: Path) -> Written:
        """Lower the graph and write the engine to `scratch`. It will be moved to `output`."""
