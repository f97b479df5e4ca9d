"""One file for each PyTorch project, with a tuple named DIALECTS. Adding the file is enough."""

from __future__ import annotations

import importlib
import pkgutil

from yolo_edge.checkpoints.dialect import Dialect


def known_dialects() -> list[Dialect]:
    files = sorted(module.name for module in pkgutil.iter_modules(__path__))
    return [one for name in files for one in importlib.import_module(f"{__name__}.{name}").DIALECTS]
