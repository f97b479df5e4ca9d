"""From an export to a checked engine, for any target. The old engine stays until the new passes."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Mapping, NamedTuple, Sequence

from yolo_edge.artifact.calibration import Calibration
from yolo_edge.artifact.overflow import stored_overflowing
from yolo_edge.artifact.probes import Probes
from yolo_edge.artifact.record import Record, record_path
from yolo_edge.errors import ModelError
from yolo_edge.graph.storage import load_graph
from yolo_edge.metrics.agreement import Agreement
from yolo_edge.progress import say
from yolo_edge.quantize.calibrate import calibrate
from yolo_edge.staging import staged
from yolo_edge.targets.check import Checks, require_agreement
from yolo_edge.targets.report import show_calibration
from yolo_edge.targets.target import BuildInput, Target


class CheckedEngine(NamedTuple):
    record: Record
    trtexec_flags: list[str] | None
    probe_error: float | None  # None when nothing here can run it
    agreement: Agreement | None  # for INT8


def open_export(
    export: Path, precision: str, target: Target, images: Sequence[Path] = ()
) -> BuildInput:
    """INT8 calibrates on `images`. With none, it takes the calibration that the export holds."""
    graph = load_graph(export)
    metadata, graph.metadata = graph.metadata, {}
    record = Record.from_metadata(metadata, export)
    record = replace(record, precision=precision, source=str(export))
    checks, overflowing = Checks(Probes.stored_in(metadata)), stored_overflowing(metadata)
    if precision != "int8":
        return BuildInput(graph, record, checks, None, overflowing)
    if images:
        calibration, check_images = calibrate(graph, record, images, [target])
        checks = checks._replace(images=check_images)
    else:
        calibration = _stored_calibration(metadata, record)
    part = calibration.targets[target.name]
    show_calibration(graph, part, target, overflowing)
    if part.agreement is not None:
        simulated = Agreement(*part.agreement)
        require_agreement(simulated, "INT8 as simulated at export")
        checks = checks._replace(simulated=simulated)
    record = replace(record, calibration=calibration.image_digests)
    return BuildInput(graph, record, checks, part, overflowing)


def write_checked(source: BuildInput, target: Target, output: Path) -> CheckedEngine:
    with staged(output) as scratch:
        record, flags = target.write(source, scratch, output)
        source.graph.weights.clear()  # the check loads a copy of its own
        record_path(scratch).write_text(record.to_json(), encoding="utf-8")
        if not target.can_run():
            return CheckedEngine(record, flags, None, source.checks.simulated)
        error, agreement = source.checks.run(scratch, record.precision, target.device)
        return CheckedEngine(record, flags, error, agreement)


def _stored_calibration(metadata: Mapping[str, str], record: Record) -> Calibration:
    calibration = Calibration.stored_in(metadata)
    if calibration is None or calibration.weights_sha256 != record.weights_sha256:
        raise ModelError(
            f"The calibration in {record.source} is missing, or is for other weights. Calibrate "
            "again with --calib."
        )
    say(f"Using the calibration in the export, made from {calibration.image_count} images.")
    return calibration
