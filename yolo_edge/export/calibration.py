"""Calibrating at export, for every target, and trying the result before it reaches a robot."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Sequence

from yolo_edge.artifact.record import Record
from yolo_edge.errors import BuildError
from yolo_edge.graph.graph import Graph
from yolo_edge.progress import say
from yolo_edge.quantize.calibrate import calibrate
from yolo_edge.targets.building import open_export, write_checked
from yolo_edge.targets.cpu.target import CpuTarget
from yolo_edge.targets.target import Target
from yolo_edge.targets.tensorrt.target import TensorRtGraph

# Every version of TensorRT gets the same ranges, so one graph stands for them all.
TARGETS: dict[str, Target] = {"the CPU": CpuTarget(), "TensorRT": TensorRtGraph(10)}


def store_calibration(graph: Graph, record: Record, images: Sequence[Path]) -> None:
    say(f"Calibrating on {len(images)} images.")
    calibration, _ = calibrate(graph, record, images, list(TARGETS.values()), for_storing=True)
    calibration.store(graph.metadata)


def try_calibration(export: Path) -> None:
    """Build and check an INT8 engine for each target, as `build` will, and then throw it away."""
    for title, target in TARGETS.items():
        say(f"Trying the calibration for {title}. The trial runs on the CPU.")
        with tempfile.TemporaryDirectory(dir=export.parent) as folder:
            engine = Path(folder, f"{export.stem}.int8{target.suffix}")
            try:
                built = write_checked(open_export(export, "int8", target), target, engine)
            except BuildError as error:
                raise BuildError(
                    "The export was not written, as `build --int8` would refuse its calibration "
                    f"for {title}. {error} To export with no calibration, leave out --calib."
                ) from error
        say(f"Its error on the probe frames is {built.probe_error:.1%}.")
