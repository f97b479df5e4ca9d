"""What calibration learns, once, and every backend lowers in its own way."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from yolo_edge.graph.graph import Graph
from yolo_edge.graph.layers import Floats
from yolo_edge.graph.storage import pack_arrays, unpack_arrays

METADATA_KEY = "yolo_edge.plan"


@dataclass(frozen=True)
class Plan:
    """Ranges and means describe the graph after its channels are equalised by `divisors`."""

    image_count: int
    divisors: dict[str, Floats]  # by layer: one per output channel
    means: dict[str, Floats]  # by tensor: one per channel
    signed_limits: dict[str, Floats]  # by tensor: where symmetric INT8 clips
    unsigned_ranges: dict[str, Floats]  # by tensor: low and high, before the activation

    def store(self, graph: Graph) -> None:
        arrays = {
            f"{table}:{name}": values
            for table, entries in vars(self).items()
            if isinstance(entries, dict)
            for name, values in entries.items()
        }
        graph.metadata[METADATA_KEY] = pack_arrays({"image_count": self.image_count, **arrays})

    @classmethod
    def stored_in(cls, graph: Graph) -> Plan | None:
        if METADATA_KEY not in graph.metadata:
            return None
        arrays = unpack_arrays(graph, METADATA_KEY)
        plan = cls(int(arrays.pop("image_count")), {}, {}, {}, {})
        for key, values in arrays.items():
            table, name = key.split(":", 1)
            getattr(plan, table)[name] = values.astype(np.float32)
        return plan
