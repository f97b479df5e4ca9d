"""Small frames with the float model's grids for them, carried in the export.

They let a robot check an engine with no torch, no onnxruntime and no images.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from yolo_edge.graph.graph import Graph
from yolo_edge.graph.storage import pack_arrays, unpack_arrays

METADATA_KEY = "yolo_edge.probes"


class Probes(NamedTuple):
    frames: NDArray[np.uint8]  # (N, H, W, 3), BGR
    grids: NDArray[np.float32]  # (N, S, S, 5B + C)

    def store(self, graph: Graph) -> None:
        graph.metadata[METADATA_KEY] = pack_arrays(self._asdict())

    @classmethod
    def stored_in(cls, graph: Graph) -> Probes:
        return cls(**unpack_arrays(graph, METADATA_KEY))
