"""The names of the nodes that must not run in FP16, carried in the export."""

from __future__ import annotations

from typing import Mapping, Sequence

import numpy as np

from yolo_edge.artifact.metadata import OVERFLOW_KEY, pack_arrays, unpack_arrays


def store_overflowing(metadata: dict[str, str], nodes: Sequence[str]) -> None:
    metadata[OVERFLOW_KEY] = pack_arrays({"nodes": np.array(nodes, str)})


def stored_overflowing(metadata: Mapping[str, str]) -> list[str]:
    if OVERFLOW_KEY not in metadata:
        return []
    return list(unpack_arrays(metadata, OVERFLOW_KEY)["nodes"].tolist())
