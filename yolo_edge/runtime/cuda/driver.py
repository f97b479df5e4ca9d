"""The CUDA driver calls that pycuda lacks, or that must work without it."""

from __future__ import annotations

import ctypes
import os
import re
from ctypes import POINTER, byref, c_char_p, c_int, c_uint, c_ulonglong, c_void_p
from functools import lru_cache
from typing import Any, Callable

from yolo_edge.errors import SetupError
from yolo_edge.runtime.cuda import host

STUB_LIBRARY = 34
NO_DEVICE = 100  # a Jetson also says this to a user who may not open its GPU
NOT_READY = 600
POINTER_DEVICE_ORDINAL = 9
CAPTURE_THREAD_LOCAL = 1  # global mode would break other threads' CUDA calls

_SIGNATURES: dict[str, list[Any]] = {  # without these, ctypes cuts handles to 32 bits
    "cuInit": [c_uint],
    "cuDeviceGetCount": [POINTER(c_int)],
    "cuGetErrorName": [c_int, POINTER(c_char_p)],
    "cuPointerGetAttribute": [c_void_p, c_int, c_ulonglong],
    "cuStreamQuery": [c_void_p],
    "cuStreamSynchronize": [c_void_p],
    "cuStreamBeginCapture_v2": [c_void_p, c_int],
    "cuStreamEndCapture": [c_void_p, POINTER(c_void_p)],
    "cuGraphInstantiateWithFlags": [POINTER(c_void_p), c_void_p, c_ulonglong],
    "cuGraphLaunch": [c_void_p, c_void_p],
    "cuGraphExecDestroy": [c_void_p],
    "cuGraphDestroy": [c_void_p],
}


class DriverError(RuntimeError):
    pass


def gpu_count() -> int:
    """How many NVIDIA GPUs are visible. A GPU that cannot be used is an error, never 0."""
    try:
        status = _function("cuInit")(0)
    except OSError:
        status = STUB_LIBRARY
    if status in (STUB_LIBRARY, NO_DEVICE) and (_hidden_on_purpose() or not host.has_gpu()):
        return 0
    count = c_int()
    status = status or _function("cuDeviceGetCount")(byref(count))
    if status:
        raise SetupError(
            f"{_cause(status)} {host.permission_fault() or _driver_fix()} "
            "To go without the GPU, build with --backend cpu."
        )
    return count.value


def device_of(address: int) -> int | None:
    """The GPU that an address belongs to. A kernel's read of any other is fatal."""
    index = c_int()
    status = _function("cuPointerGetAttribute")(byref(index), POINTER_DEVICE_ORDINAL, address)
    return None if status else index.value


def wait_for_stream(handle: int) -> None:
    _call("cuStreamSynchronize", handle)


def is_running(handle: int) -> bool:
    """False too if the stream has failed, which the next wait reports."""
    return bool(_function("cuStreamQuery")(handle) == NOT_READY)


def spin_on_stream(handle: int) -> None:
    """Wait without sleeping, which a Jetson's own synchronise may do.

    pycuda's `is_done` would keep the GIL, and so stall the program's other threads.
    """
    query = _function("cuStreamQuery")
    while (status := query(handle)) == NOT_READY:
        pass
    if status:
        raise DriverError(f"cuStreamQuery failed: {_name(status)}")


class CapturedGraph:
    """The work that `enqueue` puts on a stream, replayed with one launch."""

    def __init__(self, stream: int, enqueue: Callable[[], None]) -> None:
        self._stream = stream
        self._executable = c_void_p()
        graph = c_void_p()
        _call("cuStreamBeginCapture_v2", stream, CAPTURE_THREAD_LOCAL)
        try:
            try:
                enqueue()
            finally:
                _call("cuStreamEndCapture", stream, byref(graph))
            _call("cuGraphInstantiateWithFlags", byref(self._executable), graph, 0)
        finally:
            if graph:
                _function("cuGraphDestroy")(graph)

    def launch(self) -> None:
        _call("cuGraphLaunch", self._executable, self._stream)

    def destroy(self) -> None:
        _function("cuGraphExecDestroy")(self._executable)


def _hidden_on_purpose() -> bool:
    """CUDA_VISIBLE_DEVICES is set, and names no GPU: it is empty or -1, for example."""
    return not re.match(r"\s*(\d|GPU-|MIG-)", os.environ.get("CUDA_VISIBLE_DEVICES", "0"))


def _cause(status: int) -> str:
    if status == STUB_LIBRARY:
        return "There is an NVIDIA GPU, but no working libcuda.so.1."
    if status == NO_DEVICE:
        return "There is an NVIDIA GPU, but CUDA cannot open it."
    return f"The NVIDIA driver failed to start: {_name(status)}."


def _driver_fix() -> str:
    if host.is_jetson():
        fix = "Install nvidia-jetpack, and join the `video` and `render` groups."
    else:
        fix = "Check that `nvidia-smi` works, and reboot after a driver update."
    return f"{fix} In Docker, use the NVIDIA runtime. If CUDA_VISIBLE_DEVICES is set, check it."


@lru_cache(maxsize=None)
def _function(name: str) -> Any:
    function = getattr(ctypes.CDLL("libcuda.so.1"), name)
    function.argtypes = _SIGNATURES[name]
    return function


def _call(name: str, *arguments: object) -> None:
    status = _function(name)(*arguments)
    if status:
        raise DriverError(f"{name} failed: {_name(status)}")


def _name(status: int) -> str:
    name = c_char_p()
    _function("cuGetErrorName")(status, byref(name))
    return (name.value or b"error %d" % status).decode()
