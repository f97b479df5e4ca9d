"""Confining a process to a few of a GPU's SMs, with a green context."""

from __future__ import annotations

import ctypes
from ctypes import byref, c_uint, c_void_p

from benchmarks.gpu_check.correctness import Skipped, expect
from yolo_edge.runtime.cuda import device
from yolo_edge.runtime.cuda.device import Gpu, open_gpu

SM_RESOURCE, DEFAULT_STREAM = 1, 1  # CU_DEV_RESOURCE_TYPE_SM, CU_GREEN_CTX_DEFAULT_STREAM
RESOURCE_BYTES = 4096  # more than any driver's CUdevResource


def require_green_contexts(index: int, multiprocessors: int) -> None:
    if open_gpu(index).multiprocessors <= multiprocessors:
        raise Skipped(f"the whole GPU has no more than {multiprocessors} SMs")
    if not hasattr(ctypes.CDLL("libcuda.so.1"), "cuGreenCtxCreate"):
        raise Skipped("green contexts need a driver for CUDA 12.4 or later")


def confine(index: int, multiprocessors: int) -> None:
    """From now on, that is all of this GPU that yolo-edge sees in this process."""
    device._gpus[index] = PartOfGpu(index, multiprocessors)


class PartOfGpu(Gpu):
    """pycuda pushes and pops its own context, and the green one takes its place between."""

    def __init__(self, index: int, multiprocessors: int) -> None:
        super().__init__(index)
        whole, part = (ctypes.create_string_buffer(RESOURCE_BYTES) for _ in range(2))
        description, green, self._part = c_void_p(), c_void_p(), c_void_p()
        _call("cuDeviceGetDevResource", index, whole, SM_RESOURCE)
        _call(
            "cuDevSmResourceSplitByCount", part, byref(c_uint(1)), whole, None, 0, multiprocessors
        )
        _call("cuDevResourceGenerateDesc", byref(description), part, 1)
        _call("cuGreenCtxCreate", byref(green), description, index, DEFAULT_STREAM)
        _call("cuCtxFromGreenCtx", byref(self._part), green)
        self.multiprocessors = multiprocessors

    def __enter__(self) -> Gpu:
        super().__enter__()
        _call("cuCtxSetCurrent", self._part)
        return self


def _call(name: str, *arguments: object) -> None:
    status = getattr(ctypes.CDLL("libcuda.so.1"), name)(*arguments)
    expect(status == 0, f"{name} failed with status {status}")
