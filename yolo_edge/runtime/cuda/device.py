"""A GPU and its primary context, which torch and TensorRT share."""

from __future__ import annotations

import importlib
import threading
import traceback
from types import TracebackType
from typing import Any

from yolo_edge.errors import SetupError
from yolo_edge.runtime.cuda.driver import gpu_count
from yolo_edge.runtime.cuda.host import gpu_monitor
from yolo_edge.runtime.turns import never_destroy

_gpus: dict[int, Gpu] = {}
_gpus_lock = threading.Lock()


class Gpu:
    """`with gpu:` makes the context current on this thread. Memory is freed only inside it."""

    def __init__(self, index: int) -> None:
        self.index = index
        self.cuda: Any = import_pycuda()
        try:
            self.cuda.init()
            device = self.cuda.Device(index)
            self.capability: tuple[int, int] = device.compute_capability()
            major, minor = self.capability
            self.name = f"{device.name()} (sm_{major}{minor})"
            self.integrated = bool(device.get_attribute(self.cuda.device_attribute.INTEGRATED))
            self.multiprocessors: int = device.get_attribute(
                self.cuda.device_attribute.MULTIPROCESSOR_COUNT
            )
            self._context = device.retain_primary_context()
        except self.cuda.Error as error:
            raise SetupError(
                f"GPU {index} cannot be opened ({error}). Stop any process that holds it or "
                f"its memory; {gpu_monitor()} shows what is in use."
            ) from error
        never_destroy(self._context)  # pycuda would detach it, while others may still use it

    def __enter__(self) -> Gpu:
        try:
            self._context.push()
        except self.cuda.Error:
            raise
        except BaseException:
            # A signal handler's, raised as the push returned. Left pushed, pycuda aborts at exit.
            self._context.pop()
            raise
        return self

    def __exit__(self, kind: object, error: object, frames: TracebackType | None) -> None:
        try:
            traceback.clear_frames(frames)  # they would keep device memory until after the pop
        finally:
            self._context.pop()


def import_pycuda() -> Any:
    try:
        return importlib.import_module("pycuda.driver")
    except (ImportError, OSError) as error:
        raise SetupError(
            f"pycuda cannot be imported ({error}). It is compiled as it installs, so in the "
            'yolo-edge checkout run: PATH=/usr/local/cuda/bin:$PATH pip install ".[tensorrt]"'
        ) from error


def open_gpu(index: int) -> Gpu:
    with _gpus_lock:
        if index not in _gpus:
            count = gpu_count()
            if count == 0:
                raise SetupError(
                    "TensorRT needs an NVIDIA GPU, and none is visible. Check the driver and "
                    "CUDA_VISIBLE_DEVICES, or use an engine from `yolo-edge build --backend cpu`."
                )
            if not 0 <= index < count:
                raise SetupError(f"There is no GPU {index}. Choose a device from 0 to {count - 1}.")
            _gpus[index] = Gpu(index)
        return _gpus[index]
