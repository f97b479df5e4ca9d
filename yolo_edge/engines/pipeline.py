"""Choosing the target and the calibration images, and building for them."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from yolo_edge.artifact.metadata import CALIBRATION_KEY
from yolo_edge.artifact.onnx_file import read_metadata
from yolo_edge.artifact.record import Record, record_path
from yolo_edge.artifact.workspace import CALIBRATION_IMAGES
from yolo_edge.errors import BuildError, InputError, ModelError, SetupError
from yolo_edge.files import check_outputs
from yolo_edge.graph.storage import load_graph
from yolo_edge.media.image_lists import list_images
from yolo_edge.progress import say
from yolo_edge.runtime.cuda.driver import gpu_count
from yolo_edge.targets.building import CheckedEngine, open_export, write_checked
from yolo_edge.targets.cpu.target import CpuTarget
from yolo_edge.targets.target import Target
from yolo_edge.targets.tensorrt.target import TensorRtGraph, TensorRtPlan

SPLIT_FAILED = "The split engine failed:"


def choose_target(backend: str, graph_for: int | None, device: int, whole: bool) -> Target:
    if graph_for is not None:
        return TensorRtGraph(int(graph_for))
    if backend == "auto" and gpu_count() == 0:
        say("There is no NVIDIA GPU, so this engine is for the CPU.")
        return CpuTarget()
    return CpuTarget() if backend == "cpu" else TensorRtPlan(device, whole)


def build_engine(
    export: Path,
    precision: str,
    target: Target,
    output: Path,
    calib: Path | None,
    whole: bool,
    conf: float | None,
) -> CheckedEngine:
    """Everything that can be refused is, before the export's weights are loaded."""
    outputs = [output, record_path(output), *target.prepare(output)]
    if (origin := _record_of(export).source) is not None:
        raise ModelError(f"{export} is already an engine. Build from its export, {origin}.")
    folder = calib or (_default_images(export) if precision == "int8" else None)
    images = [] if folder is None else list_images(folder)
    check_outputs(outputs, [export, folder, *images])
    if images:
        say(f"Calibrating on {len(images)} images from {folder}.")
    source = open_export(export, precision, target, images)
    calib_text = None if calib is None else str(calib)
    source.record = replace(source.record, calib=calib_text, whole=whole, conf=conf)
    try:
        return write_checked(source, target, output)
    except (BuildError, ModelError, SetupError) as error:
        if (plainer := target.fall_back()) is None:
            raise
        say(f"{SPLIT_FAILED} {error}\nBuilding a whole one instead, as --whole does.")
    source.graph = load_graph(export)
    source.graph.metadata.clear()
    return write_checked(source, plainer, output)


def _record_of(export: Path) -> Record:
    """A file with no record beside it is taken for ONNX, whatever its name."""
    if export.is_file() and not record_path(export).is_file():
        return Record.from_metadata(read_metadata(export), export)
    return Record.of(export)


def _default_images(export: Path) -> Path | None:
    """None if the export holds a calibration."""
    if CALIBRATION_KEY in read_metadata(export):
        return None
    if not CALIBRATION_IMAGES.is_dir():
        raise InputError(
            "INT8 needs images to calibrate on. Put 100 to 500 like those the camera will see in "
            "./calib/, or name them with --calib, here or at export."
        )
    return CALIBRATION_IMAGES
