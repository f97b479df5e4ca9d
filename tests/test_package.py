"""The package's shape: what it exposes, and which part may import which."""

import ast
import sys
from importlib.metadata import version

import pytest

import yolo_edge
from tests.helpers import run_python
from tests.paths import ROOT

BASE = ("errors", "files", "json_yaml", "progress", "spec", "staging", "text", "threads", "version")
# Each may import those before it. The steps stand side by side, and none may import another.
SHARED = (
    *("artifact", "runtime", "media", "datasets", "metrics", "graph", "models", "checkpoints"),
    *("quantize", "targets", "device"),
)
STEPS = ("export", "engines", "benchmarks", "training")
ON_TOP = ("ros", "demo", "cli", "__main__")
USE_TORCH = {"models", "checkpoints", "export", "training"}

FILES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).replace(".__init__", ""): path
    for path in (ROOT / "yolo_edge").rglob("*.py")
}


def imports_of(module):
    """Those inside functions too."""
    for node in ast.walk(ast.parse(FILES[module].read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in FILES else node.module for name in names)


def part_of(module):
    return module.partition(".")[2].partition(".")[0]


@pytest.mark.parametrize("part", sorted(set(map(part_of, FILES)) - {""}))
def test_imports_point_one_way(part):
    if part in ON_TOP:
        allowed = {*BASE, *SHARED, *STEPS, *ON_TOP[: ON_TOP.index(part)]}
    elif part in STEPS:
        allowed = {*BASE, *SHARED}
    else:
        allowed = {*BASE, *SHARED[: SHARED.index(part) if part not in BASE else 0]}
    imported = {name for module in FILES if part_of(module) == part for name in imports_of(module)}
    parts = {part_of(name) for name in imported if name in FILES}
    assert parts <= {part, *allowed}
    needs_torch = any(name.startswith("torch") for name in imported)
    assert needs_torch == (part in USE_TORCH)
    assert needs_torch or not parts & {"models", "checkpoints"}


def test_there_is_no_import_cycle():
    waiting = {module: set(imports_of(module)) & set(FILES) for module in FILES}
    while done := {module for module, needed in waiting.items() if not needed}:
        waiting = {module: needed - done for module, needed in waiting.items() if needed}
    assert waiting == {}


@pytest.mark.parametrize(
    ("module", "forbidden"),
    [
        ("yolo_edge", "torch onnx onnxruntime cv2 PIL pycuda tensorrt typer rich"),
        ("yolo_edge; from yolo_edge import *", "torch onnx onnxruntime cv2 pycuda tensorrt typer"),
        ("yolo_edge.cli.main", "torch onnx onnxruntime cv2 pycuda tensorrt"),
        ("yolo_edge.engines.pipeline", "torch onnxruntime pycuda tensorrt"),
    ],
)
def test_importing_loads_nothing_heavy(module, forbidden):
    loaded = run_python(f"import sys, {module}; print(*sys.modules)", check=True).stdout.split()
    assert not set(loaded) & set(forbidden.split())


def test_public_names():
    errors = {"Build", "Frame", "Inference", "Input", "Model", "Setup", "Training", "YoloEdge"}
    assert set(yolo_edge.__all__) == {
        *("Detection", "Detections", "Detector", "Pending", "__version__"),
        *("bench", "build", "train", "BenchResult", "BuildResult", "TrainResult"),
        *("inspect", "Inspection"),
        *(f"{e}Error" for e in errors),
    }
    assert set(yolo_edge.__all__) <= set(dir(yolo_edge))
    assert run_python("import yolo_edge; yolo_edge.export.export_checkpoint").returncode == 0


def test_the_version_and_the_short_help(cli):
    assert cli("--version").out == f"yolo-edge {version('yolo-edge')}\n"
    assert yolo_edge.__version__ == version("yolo-edge")
    for command in ([], ["export"], ["build"], ["detect"], ["bench"], ["train"], ["doctor"]):
        assert cli(*command, "-h") == cli(*command, "--help")
        assert cli(*command, "-h").status == 0


def test_a_missing_extra_is_named(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    run = cli("export", "ckpt.pt")
    assert run.status == 2
    assert 'pip install ".[export]"' in run.err
