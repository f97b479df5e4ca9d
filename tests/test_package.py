"""The package's shape: what it exposes, and which part may import which."""

import ast
import sys

import pytest

import yolo_edge
from tests.helpers import run_python
from tests.paths import ROOT

BASE = {"errors", "spec", "text"}
COMMON = {*BASE, "documents", "files", "progress", "staging"}
MAY_IMPORT = {
    "runtime": BASE,
    "models": COMMON,
    "graph": {*BASE, "runtime"},
    "data": {*COMMON, "runtime"},
    "device": {*BASE, "runtime", "data"},
    "benchmarks": {*COMMON, "runtime", "data", "device"},
    "quantize": {*COMMON, "runtime", "data", "graph", "benchmarks"},
    "engines": {*COMMON, "runtime", "data", "graph", "benchmarks", "quantize"},
    "export": {*COMMON, "runtime", "data", "graph", "quantize", "engines", "models"},
    "training": {*COMMON, "runtime", "data", "benchmarks", "models", "export"},
}


def imports_of(package):
    for path in (ROOT / "yolo_edge" / package).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name.split(".") for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield node.module.split(".")


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_imports_point_one_way(package):
    imported = list(imports_of(package))
    assert {name[1] for name in imported if name[0] == "yolo_edge"} <= {
        package,
        *MAY_IMPORT[package],
    }
    assert any(name[0] == "torch" for name in imported) == (
        package in ("models", "export", "training")
    )


@pytest.mark.parametrize(
    ("module", "forbidden"),
    [
        ("yolo_edge", "torch onnx onnxruntime cv2 PIL pycuda tensorrt typer rich"),
        ("yolo_edge.cli.main", "torch onnx onnxruntime cv2 pycuda tensorrt"),
        ("yolo_edge.engines.build", "torch onnxruntime pycuda tensorrt"),
    ],
)
def test_importing_loads_nothing_heavy(module, forbidden):
    loaded = run_python(f"import sys, {module}; print(*sys.modules)", check=True).stdout.split()
    assert not set(loaded) & set(forbidden.split())


def test_public_names():
    errors = {"Frame", "Inference", "Input", "Model", "Setup", "YoloEdge"}
    assert set(yolo_edge.__all__) == {
        "Detection",
        "Detections",
        "Detector",
        "Pending",
        *(f"{e}Error" for e in errors),
    }


def test_a_missing_extra_is_named(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    run = cli("export", "ckpt.pt")
    assert run.status == 2
    assert 'pip install ".[export]"' in run.err
