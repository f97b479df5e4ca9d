"""yolo-edge inspect"""

import textwrap
from pathlib import Path
from typing import Dict, Optional

import typer
from typing_extensions import Annotated

from yolo_edge import engines
from yolo_edge.cli.terminal import describe_file, show
from yolo_edge.errors import ModelError

WILL_NOT_RUN = 1
INTACT = {True: "yes", False: "NO", None: "unknown, as files from version 0.1.0 have no digest"}


def inspect(
    model: Annotated[Path, typer.Argument(help="An export or an engine.")],
    device: Annotated[int, typer.Option(min=0, help="The index of the GPU to use.")] = 0,
    json: Annotated[Optional[Path], typer.Option(help="Write the result to this file.")] = None,
) -> None:
    """Say what a model file is, verify it, and try it on this machine."""
    found = engines.inspect(model, device=device, json=json)
    show(*(f"{subject:<12} {text}" for subject, text in _describe(found).items()))
    if found.intact is False:
        raise ModelError(found.problem)
    show(f"{'Runs here':<12} {f'yes, on {found.runs_on}' if found.runs_here else 'NO.'}")
    if not found.runs_here:
        show(str(found.problem))
        raise typer.Exit(WILL_NOT_RUN)


def _describe(found: engines.Inspection) -> Dict[str, str]:
    record, spec = found.record, found.record.spec
    built_for = "any machine, by `yolo-edge build`" if found.kind == "export" else "the CPU"
    if record.plan:
        capacity = f" with {record.built_for}" if record.built_for else ""
        form = f"split ({' and '.join(record.ends)})" if record.ends else "whole"
        built_for = f"TensorRT {record.plan.tensorrt} on {record.plan.gpu}{capacity}; {form}"
    elif record.graph_for:
        built_for = f"TensorRT {record.graph_for}'s builder"
    calibration = f", calibrated on {len(record.calibration)} images" if record.calibration else ""
    fit = "letterboxed" if spec.letterbox else "stretched"
    return {
        "File": describe_file(found.path),
        "Kind": found.kind + (f", from {record.source}" if record.source else ""),
        "Classes": f"{spec.classes}: {textwrap.shorten(', '.join(spec.names), 400)}",
        "Input": f"{spec.width}x{spec.height}, {fit} by the {spec.resize} rule",
        "Precision": record.precision + calibration + ", with a calibration" * found.calibrated,
        "Threshold": f"{found.conf:g}{' (the default)' * (record.conf is None)}",
        "Built for": built_for,
        "SHA-256": found.sha256,
        "Weights": record.weights_sha256,
        "Intact": INTACT[found.intact],
    }
