"""An export opened for building."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from yolo_edge.data.images import list_images
from yolo_edge.errors import InputError, ModelError
from yolo_edge.graph.graph import Graph
from yolo_edge.graph.probes import Probes
from yolo_edge.graph.storage import load_graph
from yolo_edge.progress import say
from yolo_edge.quantize.calibrate import calibrate
from yolo_edge.quantize.plan import Plan
from yolo_edge.runtime.record import Record

DEFAULT_CALIBRATION = Path("calib")


@dataclass
class Source:
    graph: Graph
    record: Record
    probes: Probes
    plan: Plan | None


def open_source(export: Path, precision: str, calibration: Path | None, scratch: Path) -> Source:
    images = None if calibration is None else list_images(calibration)
    graph = load_graph(export)
    record = Record.from_metadata(graph.metadata, export)
    if record.source is not None:
        raise ModelError(f"{export} is already an engine. Build from its export, {record.source}.")
    probes = Probes.stored_in(graph)
    plan = None
    if precision == "int8":
        plan = None if images else Plan.stored_in(graph)
        if plan is not None:
            say(f"Using the plan in {export}, calibrated on {plan.image_count} images.")
        else:
            images = images or _default_images()
            say(f"Calibrating on {len(images)} images from {calibration or DEFAULT_CALIBRATION}.")
            plan = calibrate(graph, record.spec, images, scratch)
    graph.metadata = {}
    return Source(graph, record, probes, plan)


def _default_images() -> list[Path]:
    if not DEFAULT_CALIBRATION.is_dir():
        raise InputError(
            "INT8 needs images to calibrate on. Put 100 to 500 like those the camera will see in "
            "./calib/, or name them with --calib, here or at export."
        )
    return list_images(DEFAULT_CALIBRATION)
