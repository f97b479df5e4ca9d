"""Cameras, videos, pictures and drawings. The names below load OpenCV when first used."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from yolo_edge.media.camera import Camera, Shot, watch
    from yolo_edge.media.drawing import draw

__all__ = ["Camera", "Shot", "draw", "watch"]

if not TYPE_CHECKING:  # a type checker would otherwise accept any misspelt name

    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        file = "drawing" if name == "draw" else "camera"
        return getattr(importlib.import_module(f"{__name__}.{file}"), name)
