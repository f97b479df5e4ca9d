"""What a build has decided, for the user."""

from __future__ import annotations

from typing import Collection, Mapping, Sequence

from rich import box
from rich.table import Column, Table

from yolo_edge.artifact.calibration import TargetCalibration
from yolo_edge.graph.graph import Graph
from yolo_edge.graph.layers import layers_of
from yolo_edge.progress import say
from yolo_edge.targets.target import Target

RUNNERS = {"stem": "yolo-edge's stem", "trunk": "TensorRT", "head": "yolo-edge's head"}


def show_stages(stages: Mapping[str, Sequence[str]]) -> None:
    """`stages` has the names of each stage's layers."""
    parts = [
        f"{' and '.join(names) if len(names) < 3 else f'{names[0]} to {names[-1]}'} "
        f"in {RUNNERS[stage]}"
        for stage, names in stages.items()
    ]
    say(f"The engine runs {', then '.join(parts) or 'wholly in TensorRT'}.")


def show_calibration(
    graph: Graph, calibration: TargetCalibration, target: Target, overflowing: Collection[str]
) -> None:
    figures = (
        Column(title, justify="right") for title in ("weights", "input range", "sensitivity")
    )
    table = Table("layer", "runs in", *figures, box=box.SIMPLE_HEAD, show_edge=False)
    precisions = target.precisions(graph, calibration, overflowing)
    for layer in layers_of(graph):
        precision = precisions[layer.name]
        span = calibration.ranges.get(layer.input) if precision == "INT8" else None
        error = calibration.errors.get(layer.input)
        table.add_row(
            layer.name,
            precision,
            f"{layer.weight.size:,}",
            "" if span is None else "{:.3g} to {:.3g}".format(*span),
            "" if error is None else f"{float(error) ** 0.5:.1%}",
        )
    say(table)
    say("Sensitivity is how far scores and boxes move when only that layer's input is in INT8.")
