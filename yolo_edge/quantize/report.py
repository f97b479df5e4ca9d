"""The plan, as a user reads it."""

from __future__ import annotations

from typing import Collection

from rich import box
from rich.table import Column, Table

from yolo_edge.graph.graph import Graph
from yolo_edge.graph.layers import layers_of
from yolo_edge.progress import say
from yolo_edge.quantize.for_tensorrt import int8_layers
from yolo_edge.quantize.plan import Scheme
from yolo_edge.quantize.sites import CPU, is_narrow


def show_plan(graph: Graph, scheme: Scheme, backend: str, overflowing: Collection[str]) -> None:
    layers = layers_of(graph)
    in_int8 = layers if backend == CPU else int8_layers(graph, scheme, overflowing)
    figures = (
        Column(title, justify="right") for title in ("weights", "input range", "sensitivity")
    )
    table = Table("layer", "runs in", *figures, box=box.SIMPLE_HEAD, show_edge=False)
    for layer in layers:
        precision, span = "INT8", scheme.ranges.get(layer.input)
        if layer.name not in [found.name for found in in_int8]:
            precision, span = f"FP16 ({'narrow' if is_narrow(layer) else 'sensitive'})", None
            if layer.name in overflowing:
                precision = "FP32 (overflows)"
        error = scheme.errors.get(layer.input)
        table.add_row(
            layer.name,
            precision,
            f"{layer.weight.size:,}",
            "" if span is None else "{:.3g} to {:.3g}".format(*span),
            "" if error is None else f"{float(error) ** 0.5:.1%}",
        )
    say(table)
    say("Sensitivity is how far scores and boxes move when only that layer's input is rounded.")
