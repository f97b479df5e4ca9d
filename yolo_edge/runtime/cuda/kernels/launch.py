"""The two kernels around the network, on a GPU. Every call needs the context current."""

from __future__ import annotations

from typing import Any

from yolo_edge.runtime.cuda.buffers import mapped_array
from yolo_edge.runtime.cuda.device import Gpu
from yolo_edge.runtime.cuda.kernels import layout
from yolo_edge.runtime.cuda.kernels.loaded import PTX_PATH, load_module
from yolo_edge.runtime.detections import Detections
from yolo_edge.spec import ModelSpec


class Kernels:
    def __init__(self, gpu: Gpu, spec: ModelSpec, stream: Any) -> None:
        self._cuda = cuda = gpu.cuda
        self._spec, self._stream = spec, stream
        self._module = load_module(gpu, PTX_PATH)
        self._preprocess = self._module.get_function("preprocess").prepare("PPiiifff")
        self._decode = self._module.get_function("decode_nms").prepare("PPPPiiii")
        self._scratch = cuda.mem_alloc(layout.scratch_bytes(spec))
        self._params = cuda.mem_alloc(layout.largest_params_bytes(spec))
        self._pinned_params, _ = mapped_array(gpu, layout.largest_params_bytes(spec))
        self._described: layout.FrameDescription | None = None
        results, self._results_address = mapped_array(gpu, layout.results_bytes(spec))
        self._results = layout.Results(results, spec)

    def describe_frame(self, description: layout.FrameDescription) -> None:
        """Update the parameter block. A camera's frames are all alike, so this is seldom work."""
        if description != self._described:
            self._described = None
            params = layout.pack_params(self._spec, description)
            pinned = self._pinned_params[: len(params)]
            pinned.data[:] = params
            self._cuda.memcpy_htod_async(self._params, pinned, self._stream)
            self._described = description

    def enqueue_preprocess(self, image: int, image_format: layout.ImageFormat) -> None:
        spec = self._spec
        shape = layout.preprocess_blocks(spec), (layout.PREPROCESS_THREADS, 1, 1)
        arguments = self._params, image, spec.width, spec.height, *image_format
        self._preprocess.prepared_async_call(*shape, self._stream, *arguments)

    def enqueue_decode(self, grid: int) -> None:
        spec = self._spec
        shape = (1, 1), (layout.DECODE_THREADS, 1, 1)
        buffers = self._params, grid, self._scratch, self._results_address
        sizes = layout.scratch_bytes(spec), spec.side, spec.boxes, spec.classes
        self._decode.prepared_async_call(*shape, self._stream, *buffers, *sizes)

    def detections(self) -> Detections:
        return self._results.copy_out()
