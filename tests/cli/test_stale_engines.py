"""An engine whose export has been replaced is neither run by default nor passed over by a gate."""

import shlex
import shutil
from pathlib import Path

import pytest

from tests.helpers import assert_refused, write_changed_export
from yolo_edge.artifact.record import Record

EXPORT = Path("export/shapes.onnx")


@pytest.fixture(autouse=True)
def quick(workspace, shapes_voc, monkeypatch):
    monkeypatch.setattr("yolo_edge.benchmarks.suite.TURNS", 1)
    shutil.copytree(shapes_voc / "JPEGImages", "my calib")


@pytest.mark.parametrize("new_export", [EXPORT, Path("export/renamed.onnx")])
def test_detect_stops_with_a_command_that_rebuilds_the_same_engine(cli, new_export):
    engine = Path("engines/my engine.onnx")
    cli("build", "--int8", "--calib", "my calib", "-o", engine)
    before = Record.of(engine)
    write_changed_export("new.onnx", 1.001)
    EXPORT.unlink()
    assert cli("detect", "my calib").status == 0  # as on a robot that has only the engine
    Path("new.onnx").rename(new_export)
    run = cli("detect", "my calib")
    assert_refused(run, "stale")
    assert cli("detect", "my calib", "--model", engine).status == 0
    assert cli(*shlex.split(run.err.partition("run: yolo-edge")[2])).status == 0
    assert cli("detect", "my calib").status == 0
    assert Record.of(engine).calibration == before.calibration


def test_an_engine_beside_anothers_record_is_not_the_default(cli):
    cli("build", "--int8", "-o", "other.onnx")
    cli("build")
    shutil.copy("other.onnx", "engines/shapes.fp32.onnx")
    assert_refused(cli("detect", "my calib"), "is not the engine that")


@pytest.mark.parametrize("name", ["old.onnx", "cut.onnx", "alone.ENGINE", "old.plan"])
def test_a_gate_leaves_out_no_engine(cli, shapes_voc, name):
    cli("build", "--int8")
    cli("build", write_changed_export("old.onnx", 0.5), "-o", "engines/made.onnx")
    Path("engines/made.onnx").rename(Path("engines", name))
    Path("engines/made.onnx.json").rename("engines/old.plan.json")
    if name == "cut.onnx":
        Path("engines", name).write_bytes(b"")
    assert f"Leaving out engines/{name}" in cli("bench").err
    assert_refused(cli("bench", "--data", shapes_voc, "--max-map-drop", 1), f"engines/{name}")
