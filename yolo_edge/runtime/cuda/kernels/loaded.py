"""PTX and programs, loaded on a GPU. Every call needs the context current."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from yolo_edge.runtime.cuda.device import Gpu
from yolo_edge.runtime.cuda.kernels.program import Buffer, Program

PTX_PATH = Path(__file__).with_name("kernels.ptx")
STEM_PTX_PATH = PTX_PATH.with_name("stem.ptx")
UPLOAD_BYTES = 4 << 20  # at a time, so that little pinned memory is needed
NUMBER_TYPES = {int: "i", float: "f"}


def load_module(gpu: Gpu, path: Path) -> Any:
    return gpu.cuda.module_from_buffer(path.read_bytes() + b"\0")


class LoadedProgram:
    """Holds no weights on the host. `input` and `output` are addresses."""

    def __init__(self, gpu: Gpu, stream: Any, ptx: Path, program: Program) -> None:
        self._module = load_module(gpu, ptx)
        self._memory, self._calls = [], []
        self.bytes = self.constant_bytes = 0
        pinned, addresses = gpu.cuda.pagelocked_empty(UPLOAD_BYTES, np.uint8), {}
        for memory in program.memories():
            is_buffer = isinstance(memory, Buffer)
            content = np.zeros(memory.size, np.uint8) if is_buffer else _as_bytes(memory)
            self._memory.append(_upload(gpu, stream, content, pinned))
            addresses[id(memory)] = int(self._memory[-1])
            self.bytes += content.size
            self.constant_bytes += 0 if is_buffer else content.size
        for kernel, blocks, threads, arguments in program.launches:
            types = "".join(NUMBER_TYPES.get(type(given), "P") for given in arguments)
            values = [addresses.get(id(given), given) for given in arguments]
            function = self._module.get_function(kernel).prepare(types)
            self._calls.append((function, blocks, threads, values))
        self.input, self.output = addresses[id(program.input)], addresses[id(program.output)]

    def enqueue(self, stream: Any) -> None:
        for function, blocks, threads, values in self._calls:
            function.prepared_async_call(blocks, (threads, 1, 1), stream, *values)


def _as_bytes(array: Any) -> NDArray[np.uint8]:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


def _upload(gpu: Gpu, stream: Any, content: NDArray[np.uint8], pinned: NDArray[np.uint8]) -> Any:
    """On the detector's own stream: the default one would wait for other threads' work."""
    memory = gpu.cuda.mem_alloc(max(content.size, 1))
    for start in range(0, content.size, pinned.size):
        piece = pinned[: content.size - start]
        piece[:] = content[start : start + piece.size]
        gpu.cuda.memcpy_htod_async(int(memory) + start, piece, stream)
        stream.synchronize()
    return memory
