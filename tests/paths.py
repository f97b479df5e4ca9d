"""Where the tests' data and tools are. Without them a test skips, except in CI."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
KERNELS = ROOT / "yolo_edge" / "runtime" / "cuda" / "kernels"


def unavailable(reason):
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def shared(relative):
    path = ROOT.parent / "shared" / relative
    if not path.exists():
        unavailable(f"the reference data ../shared/{relative} is absent")
    return path


def tool(relative):
    path = ROOT / ".tools" / relative
    if not path.exists():
        unavailable(f".tools/{relative} is absent; `make test test-robot` installs it")
    return path
