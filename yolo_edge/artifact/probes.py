"""Small frames with the float model's grids for them, carried in the export.

They let a robot check an engine with no torch, no onnxruntime and no images.
"""

from __future__ import annotations

from typing import Mapping, NamedTuple

import numpy as np
from numpy.typing import NDArray

from yolo_edge.artifact.metadata import PROBES_KEY, pack_arrays, unpack_arrays


class Probes(NamedTuple):
    frames: NDArray[np.uint8]  # (N, H, W, 3), BGR
    grids: NDArray[np.float32]  # (N, S, S, 5B + C)

    def store(self, metadata: dict[str, str]) -> None:
        metadata[PROBES_KEY] = pack_arrays(self._asdict())

    @classmethod
    def stored_in(cls, metadata: Mapping[str, str]) -> Probes:
        return cls(**unpack_arrays(metadata, PROBES_KEY))
