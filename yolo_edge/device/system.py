"""The machine and the software, as results and bug reports record them."""

from __future__ import annotations

import platform
import resource
import sys
from typing import Any, Callable

from yolo_edge.device.desktop import Desktop
from yolo_edge.device.jetson import Jetson
from yolo_edge.device.reading import Reading
from yolo_edge.runtime.cuda.host import is_jetson
from yolo_edge.version import __version__

LIBRARIES = ("numpy", "cv2", "onnxruntime", "tensorrt")


def describe_system() -> dict[str, Any]:
    """The libraries are those in use: JetPack's have no package metadata."""
    jetson = Jetson()
    versions = {name: getattr(sys.modules.get(name), "__version__", None) for name in LIBRARIES}
    return {
        "board": jetson.model,
        "jetson_linux": jetson.linux,
        "kernel": f"{platform.release()} {platform.machine()}",
        "python": platform.python_version(),
        "yolo-edge": __version__,
        "pycuda": getattr(sys.modules.get("pycuda"), "VERSION_TEXT", None),
        **versions,
        "peak_memory_mb": round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6),
    }


def open_sensors(gpu: int | None) -> Callable[[], Reading]:
    """`gpu` is None for a model on the CPU, of which a desktop GPU's sensors say nothing."""
    jetson = Jetson()
    if is_jetson() or "NVIDIA" in (jetson.model or ""):
        return jetson.read
    return Reading if gpu is None else Desktop(gpu).read
