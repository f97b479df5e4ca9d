"""The stem's and the head's kernels against their numpy twins. It needs no TensorRT."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.gpu_check import seeded_ends, twins
from benchmarks.gpu_check.correctness import Skipped, expect
from yolo_edge.artifact.ends import Head, Stem
from yolo_edge.runtime.cuda.backend import NON_BLOCKING
from yolo_edge.runtime.cuda.device import Gpu, open_gpu
from yolo_edge.runtime.cuda.kernels.head_layout import head_program
from yolo_edge.runtime.cuda.kernels.loaded import PTX_PATH, STEM_PTX_PATH, LoadedProgram
from yolo_edge.runtime.cuda.kernels.program import Program
from yolo_edge.runtime.cuda.kernels.stem_layout import LEAST_CAPABILITY, stem_program
from yolo_edge.runtime.decode import Floats

# Of the largest value. Sums in another order can round to the next FP16 number between layers.
STEM_TOLERANCE, HEAD_TOLERANCE = 2e-3, 1e-4


def check_stems(device: int) -> str:
    gpu = open_gpu(device)
    if gpu.capability < LEAST_CAPABILITY:
        raise Skipped("before sm_80, the stem is left to TensorRT")
    cases = [make(int8=int8) for make in seeded_ends.STEMS.values() for int8 in (False, True)]
    for stem, image in cases:
        program = stem_program(stem, image.shape[3], image.shape[2], gpu.multiprocessors)
        with gpu:
            found = _run(gpu, STEM_PTX_PATH, program, twins.stem_input(stem, image))
        compare_stem(stem, image, found)
    return f"{len(cases)} stems agree with numpy"


def check_heads(device: int) -> str:
    gpu, kinds = open_gpu(device), (np.int8, np.float16)
    cases = [make(kind) for make in seeded_ends.HEADS.values() for kind in kinds]
    for head, features in cases:
        with gpu:
            found = _run(gpu, PTX_PATH, head_program(head, gpu.multiprocessors), features)
        compare_head(head, features, found)
    return f"{len(cases)} heads agree with numpy"


def compare_stem(stem: Stem, image: Floats, memory: NDArray[np.uint8]) -> None:
    wanted = twins.run_stem(stem, image).astype(np.float32)
    errors = np.abs(twins.from_trunk_layout(memory, stem.trunk_format, wanted.shape) - wanted)
    limit = 1 if stem.scale else STEM_TOLERANCE * np.abs(wanted).max()
    is_close = errors.max() <= limit and errors.mean() <= limit / 20
    expect(is_close, f"a stem's {stem.trunk_format} output is up to {errors.max():.3g} off")


def compare_head(head: Head, features: Floats, memory: NDArray[np.uint8]) -> None:
    wanted = twins.run_head(head, features)
    error = np.abs(memory.view(np.float32) - wanted).max()
    expect(error <= HEAD_TOLERANCE * np.abs(wanted).max(), f"a head is up to {error:.3g} off")


def _run(gpu: Gpu, ptx: Path, program: Program, given: NDArray[Any]) -> NDArray[np.uint8]:
    cuda, stream = gpu.cuda, gpu.cuda.Stream(NON_BLOCKING)
    loaded = LoadedProgram(gpu, stream, ptx, program)
    pinned = cuda.pagelocked_empty(given.shape, given.dtype)
    pinned[:], found = given, cuda.pagelocked_empty(program.output.size, np.uint8)
    cuda.memcpy_htod_async(loaded.input, pinned, stream)
    loaded.enqueue(stream)
    cuda.memcpy_dtoh_async(found, loaded.output, stream)
    stream.synchronize()
    return np.array(found)
