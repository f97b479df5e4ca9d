"""Each part of an installation: what it is, or its fault and the fix."""

from __future__ import annotations

import importlib
import importlib.util
import platform
from typing import Callable, Iterator, NamedTuple

import numpy as np

from yolo_edge.device.jetson import Jetson
from yolo_edge.device.system import open_sensors
from yolo_edge.errors import SetupError, require
from yolo_edge.runtime.cuda.device import import_pycuda, open_gpu
from yolo_edge.runtime.cuda.driver import gpu_count
from yolo_edge.runtime.tensorrt.library import fresh_logger, import_tensorrt, start


class Finding(NamedTuple):
    subject: str
    text: str
    is_fault: bool = False


def examine(device: int) -> Iterator[Finding]:
    jetson = Jetson()
    yield Finding("Python", f"{platform.python_version()} on {platform.machine()}")
    yield _find("JetPack", lambda: _jetpack(jetson))
    yield _find("numpy", lambda: _numpy(jetson))
    yield (opencv := _find("OpenCV", lambda: _opencv(jetson)))
    driver = _find("GPUs", lambda: str(gpu_count() or "none, so engines are for the CPU"))
    yield driver
    has_gpu = driver.is_fault or gpu_count() > 0
    if has_gpu and importlib.util.find_spec("onnxruntime") is None:
        yield Finding("onnxruntime", "absent; calibration and the CPU backend need the cpu extra")
    else:
        yield _find("onnxruntime", lambda: require("onnxruntime", "cpu").__version__)
    if not has_gpu:
        yield _find("numba", lambda: require("numba", "cpu").__version__)
    else:
        yield _find("TensorRT", lambda: _tensorrt(device))
        yield (pycuda := _find("pycuda", _pycuda))
        if not (driver.is_fault or pycuda.is_fault):
            yield (gpu := _find("GPU", lambda: _gpu(device)))
            if not (gpu.is_fault or opencv.is_fault):
                from yolo_edge.device.self_test import check_kernels

                yield _find("Kernels", lambda: check_kernels(open_gpu(device)))
    if mode := open_sensors(device if has_gpu else None)().power_mode:
        advice = "; `sudo nvpmodel -m N` changes it" if jetson.linux and "MAXN" not in mode else ""
        yield Finding("Power mode", mode + advice)


def _find(subject: str, describe: Callable[[], str]) -> Finding:
    try:
        return Finding(subject, describe())
    except SetupError as error:
        return Finding(subject, str(error), is_fault=True)


def _jetpack(jetson: Jetson) -> str:
    if jetson.linux is None:
        return "not a Jetson"
    if jetson.jetpack == 4:
        raise SetupError("JetPack 4 is not supported. Flash JetPack 5.1 or later.")
    return f"{jetson.jetpack or 'unknown'} (Jetson Linux {jetson.linux}) on {jetson.model}"


def _numpy(jetson: Jetson) -> str:
    if jetson.linux and not np.__version__.startswith("1."):
        raise SetupError(
            f'numpy {np.__version__} breaks JetPack\'s OpenCV. Run: pip install "numpy<2"'
        )
    return np.__version__


def _opencv(jetson: Jetson) -> str:
    try:
        cv2 = importlib.import_module("cv2")
    except (ImportError, AttributeError) as error:  # the latter from a build for another numpy
        fix = "Run: pip install opencv-python-headless"
        if jetson.linux:
            fix = "Install nvidia-jetpack, and make the venv with --system-site-packages."
        raise SetupError(f"OpenCV cannot be imported ({error}). {fix}") from error
    has_gstreamer = cv2.videoio_registry.hasBackend(cv2.CAP_GSTREAMER)
    if jetson.linux and not has_gstreamer:
        raise SetupError(
            f"pip's OpenCV {cv2.__version__} hides JetPack's, and cannot open a CSI camera. Run: "
            "pip uninstall opencv-python opencv-python-headless opencv-contrib-python"
        )
    return f"{cv2.__version__}, {'with' if has_gstreamer else 'without'} GStreamer"


def _tensorrt(device: int) -> str:
    """A build for a newer CUDA than the driver's imports well, and fails only as it starts."""
    trt = import_tensorrt()
    try:
        gpu = open_gpu(device)
    except SetupError:  # which another line reports
        return f"{trt.__version__}, not started"
    with gpu:
        start(trt.Runtime, fresh_logger(trt))
    return str(trt.__version__)


def _pycuda() -> str:
    import_pycuda()
    return str(importlib.import_module("pycuda").VERSION_TEXT)


def _gpu(device: int) -> str:
    gpu = open_gpu(device)
    major, minor = divmod(gpu.cuda.get_driver_version(), 1000)
    return f"{gpu.name}, with a driver for CUDA {major}.{minor // 10}"
