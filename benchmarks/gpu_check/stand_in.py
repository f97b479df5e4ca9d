"""The product's own detector, with a device-to-device copy of a fixed grid for its engine."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from yolo_edge.artifact.ends import Ends
from yolo_edge.artifact.record import Record
from yolo_edge.runtime.backend import Backend, Resources
from yolo_edge.runtime.cuda.backend import NON_BLOCKING, GpuBackend
from yolo_edge.runtime.cuda.device import Gpu
from yolo_edge.runtime.decode import Floats
from yolo_edge.runtime.detector import Detector
from yolo_edge.spec import ModelSpec


class CopyEngine:
    def __init__(self, gpu: Gpu, grid: Floats) -> None:
        self._cuda, self._size = gpu.cuda, grid.nbytes
        self._source = gpu.cuda.mem_alloc(grid.nbytes)
        # On a stream of its own: a device-wide wait would break other threads' captures.
        pinned, stream = gpu.cuda.pagelocked_empty_like(grid), gpu.cuda.Stream(NON_BLOCKING)
        pinned[:] = grid
        gpu.cuda.memcpy_htod_async(self._source, pinned, stream)
        stream.synchronize()

    def bind(self, source: int, target: int) -> None:
        self._grid = target

    def enqueue(self, stream: Any) -> None:
        self._cuda.memcpy_dtod_async(self._grid, self._source, self._size, stream)


class FixedGridDetector(Detector):
    def __init__(self, spec: ModelSpec, grid: Floats, **options: Any) -> None:
        self._spec, self._grid = spec, grid
        super().__init__("", **options)

    def _open(self, model: Path, resources: Resources) -> Backend:
        record = Record(self._spec, weights_sha256="")
        self.backend = GpuBackend(
            record, resources, lambda gpu: (CopyEngine(gpu, self._grid), Ends())
        )
        return self.backend

    def last_input(self) -> Floats:
        """What the preprocessing kernel gave the engine."""
        image = np.empty(self._spec.input_shape, np.float32)
        with self.backend.gpu as gpu:
            gpu.cuda.memcpy_dtoh(image, self.backend.loop.network.image)
        return image
