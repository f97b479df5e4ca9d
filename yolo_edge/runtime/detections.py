"""What a detector returns."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Detections:
    """The objects in one frame, best first. The arrays belong to the caller."""

    boxes: NDArray[np.float32]
    """(N, 4): x1, y1, x2, y2 in the frame's pixels, clipped to it."""
    scores: NDArray[np.float32]
    """(N,): confidence times class value, falling."""
    class_ids: NDArray[np.int32]
    """(N,): indices into `Detector.names`."""

    def __len__(self) -> int:
        return len(self.scores)
