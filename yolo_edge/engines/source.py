"""An export opened for building."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

from yolo_edge.data.images import list_images
from yolo_edge.engines.check import Checks, require_agreement
from yolo_edge.errors import InputError, ModelError
from yolo_edge.graph.graph import Graph
from yolo_edge.graph.probes import Probes
from yolo_edge.graph.storage import load_graph
from yolo_edge.progress import say
from yolo_edge.quantize.calibrate import HeldAside, calibrate
from yolo_edge.quantize.overflow import stored_overflowing
from yolo_edge.quantize.plan import Plan, Scheme
from yolo_edge.quantize.report import show_plan
from yolo_edge.runtime.record import Record

DEFAULT_CALIBRATION = Path("calib")


@dataclass
class Source:
    graph: Graph
    record: Record
    checks: Checks
    scheme: Scheme | None
    overflowing: list[str]


def calibration_files(calibration: Path | None) -> list[Path]:
    """What calibration may read. A wrong path is refused here, before a large export loads."""
    if calibration is None:
        return list(DEFAULT_CALIBRATION.rglob("*"))
    return [calibration, *list_images(calibration)]


def open_source(export: Path, precision: str, calibration: Path | None, backend: str) -> Source:
    graph = load_graph(export)
    record = Record.from_metadata(graph.metadata, export)
    if record.source is not None:
        raise ModelError(f"{export} is already an engine. Build from its export, {record.source}.")
    probes, overflowing = Probes.stored_in(graph), stored_overflowing(graph)
    scheme = held_aside = None
    if precision == "int8":
        plan, held_aside = _find_plan(graph, record, export, calibration, backend)
        record, scheme = replace(record, calibration=plan.image_digests), plan.schemes[backend]
        show_plan(graph, scheme, backend, overflowing)
        if held_aside is None and scheme.agreement is not None:
            require_agreement(scheme.agreement, "The plan, simulated at export,")
    graph.metadata = {}
    return Source(graph, record, Checks(probes, held_aside), scheme, overflowing)


def _find_plan(
    graph: Graph, record: Record, export: Path, calibration: Path | None, backend: str
) -> tuple[Plan, HeldAside | None]:
    plan = None if calibration else Plan.stored_in(graph)
    if plan is not None:
        if plan.weights_sha256 not in (None, record.weights_sha256):
            raise ModelError(f"The plan in {export} is for other weights. Calibrate with --calib.")
        say(f"Using the plan in {export.name}, calibrated on {plan.image_count} images.")
        return plan, None
    if calibration is None and not DEFAULT_CALIBRATION.is_dir():
        raise InputError(
            "INT8 needs images to calibrate on. Put 100 to 500 like those the camera will see in "
            "./calib/, or name them with --calib, here or at export."
        )
    images = list_images(calibration or DEFAULT_CALIBRATION)
    say(f"Calibrating on {len(images)} images from {calibration or DEFAULT_CALIBRATION}.")
    return calibrate(graph, record, images, [backend])
