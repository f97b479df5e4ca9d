"""The network on a GPU, as stages in a row: our stem, TensorRT's trunk and our head.

A whole engine is the trunk alone. Every call needs the context current.
"""

from __future__ import annotations

import math
from typing import Any, Protocol

from yolo_edge.artifact.ends import Ends
from yolo_edge.runtime.cuda.device import Gpu
from yolo_edge.runtime.cuda.kernels.head_layout import head_program
from yolo_edge.runtime.cuda.kernels.layout import image_format
from yolo_edge.runtime.cuda.kernels.loaded import PTX_PATH, STEM_PTX_PATH, LoadedProgram
from yolo_edge.runtime.cuda.kernels.stem_layout import stem_program
from yolo_edge.spec import ModelSpec


class Trunk(Protocol):
    def bind(self, source: int, target: int) -> None: ...

    def enqueue(self, stream: Any) -> None: ...


class Network:
    """`image` and `grid` are the addresses of its input and its output."""

    def __init__(self, gpu: Gpu, stream: Any, spec: ModelSpec, trunk: Trunk, ends: Ends) -> None:
        self.image_format = image_format(ends.stem)
        self.stages: dict[str, Trunk | LoadedProgram] = {}
        self._buffers: list[Any] = []
        if ends.stem is None:
            self.image = source = self._floats(gpu, spec.input_shape)
        else:
            program = stem_program(ends.stem, spec.width, spec.height, gpu.multiprocessors)
            self.stages["stem"] = stem = LoadedProgram(gpu, stream, STEM_PTX_PATH, program)
            self.image, source = stem.input, stem.output
        self.stages["trunk"] = trunk
        if ends.head is None:
            self.grid = target = self._floats(gpu, spec.grid_shape)
        else:
            program = head_program(ends.head, gpu.multiprocessors)
            self.stages["head"] = head = LoadedProgram(gpu, stream, PTX_PATH, program)
            target, self.grid = head.input, head.output
        trunk.bind(source, target)

    def enqueue(self, stream: Any) -> None:
        for stage in self.stages.values():
            stage.enqueue(stream)

    def close(self) -> None:
        for owner in (*self.stages.values(), self):
            vars(owner).clear()

    def _floats(self, gpu: Gpu, shape: tuple[int, ...]) -> int:
        self._buffers.append(gpu.cuda.mem_alloc(4 * math.prod(shape)))
        return int(self._buffers[-1])
