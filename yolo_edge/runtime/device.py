"""A GPU and its primary context, which torch and TensorRT share."""

from __future__ import annotations

import ctypes
import threading
import traceback
from types import TracebackType
from typing import Any

from yolo_edge.errors import SetupError, require
from yolo_edge.runtime.driver import gpu_count

_gpus: dict[int, Gpu] = {}
_gpus_lock = threading.Lock()


class Gpu:
    """`with gpu:` makes the context current on this thread. Memory is freed only inside it."""

    def __init__(self, index: int) -> None:
        self.cuda: Any = require("pycuda.driver", "tensorrt")
        try:
            self.cuda.init()
            device = self.cuda.Device(index)
            major, minor = device.compute_capability()
            self.name = f"{device.name()} (sm_{major}{minor})"
            self.integrated = bool(device.get_attribute(self.cuda.device_attribute.INTEGRATED))
            self._context = device.retain_primary_context()
        except self.cuda.Error as error:
            raise SetupError(
                f"GPU {index} cannot be opened ({error}). Check `nvidia-smi` for a process that "
                "holds it or its memory."
            ) from error
        never_destroy(self._context)  # pycuda would detach it, while others may still use it

    def __enter__(self) -> Gpu:
        self._context.push()
        return self

    def __exit__(self, kind: object, error: object, frames: TracebackType | None) -> None:
        traceback.clear_frames(frames)  # they would keep device memory until after the pop
        self._context.pop()


def never_destroy(pycuda_object: object) -> None:
    """Keep its destructor from running, even at exit."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(pycuda_object))


def open_gpu(index: int) -> Gpu:
    with _gpus_lock:
        if index not in _gpus:
            count = gpu_count()
            if count == 0:
                raise SetupError(
                    "TensorRT needs an NVIDIA GPU, and none is visible. Check `nvidia-smi` and "
                    "CUDA_VISIBLE_DEVICES, or use an engine from `yolo-edge build --backend cpu`."
                )
            if not 0 <= index < count:
                raise SetupError(f"There is no GPU {index}. Choose a device from 0 to {count - 1}.")
            _gpus[index] = Gpu(index)
        return _gpus[index]
