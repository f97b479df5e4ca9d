"""The nodes whose values do not fit FP16. Export finds them, so that a robot need not."""

from __future__ import annotations

from typing import Iterable

import numpy as np

from yolo_edge.graph.graph import Graph
from yolo_edge.graph.layers import Floats
from yolo_edge.graph.stages import Stages
from yolo_edge.spec import INPUT_NAME

LARGEST_HALF = float(np.finfo(np.float16).max)
HEADROOM = 8  # for stronger pictures than these, and for partial sums above the final one


def find_overflowing(graph: Graph, images: Iterable[Floats]) -> list[str]:
    stages = Stages(graph, (), [name for node in graph.nodes for name in node.output])
    large = {name for name, values in graph.weights.items() if _peak(values) > LARGEST_HALF}
    for image in images:
        tensors = stages.finish({INPUT_NAME: image})
        large.update(name for name, x in tensors.items() if _peak(x) > LARGEST_HALF / HEADROOM)
    return [node.name for node in graph.nodes if large & {*node.input, *node.output}]


def _peak(values: Floats) -> float:
    if values.dtype != np.float32:
        return 0
    return float(max(values.max(initial=0), -values.min(initial=0)))
