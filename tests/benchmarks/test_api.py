"""`yolo_edge.bench`, as a release script calls it."""

import json
import re
from pathlib import Path

import pytest

import yolo_edge
from tests.helpers import write_changed_export

EXPORT = "export/shapes.onnx"


@pytest.fixture(autouse=True)
def quick(workspace, monkeypatch):
    monkeypatch.setattr("yolo_edge.benchmarks.suite.TURNS", 1)


def test_a_gate_that_passes_prints_nothing(shapes_voc, capsys):
    built = yolo_edge.build(int8=True)
    options = {"data": str(shapes_voc), "frame_size": (64, 48), "json": "b.json"}
    result = yolo_edge.bench(built, reference=EXPORT, max_map_drop=2, **options)
    (engine,) = result.models
    assert (result.passed, result.frame_size, capsys.readouterr()) == (True, (64, 48), ("", ""))
    assert json.loads(Path("b.json").read_text())["models"][0]["map"] == engine.map > 90
    assert re.fullmatch(
        r"BenchResult\(passed=True, images=20, models=\[ModelResult\('engines/shapes.int8.onnx', "
        r"cpu int8, p50 [\d.]+ ms, mAP [\d.]+, change [-+][\d.]+\)\]\)",
        repr(result),
    )


def test_a_failed_gate_is_a_result_and_one_that_cannot_judge_is_an_error(shapes_voc):
    gate = {"data": shapes_voc, "max_map_drop": 1}
    assert (
        yolo_edge.bench([EXPORT, write_changed_export("blind.onnx", 0.1)], **gate).passed is False
    )
    with pytest.raises(yolo_edge.InputError, match="no model to judge"):
        yolo_edge.bench(EXPORT, reference=EXPORT, **gate)


def test_what_it_left_out_is_in_its_notes():
    Path("engines").mkdir()
    Path("engines/cut.onnx").touch()
    result = yolo_edge.bench()
    assert result.passed is None
    assert any(note.startswith("Leaving out engines/cut.onnx") for note in result.notes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": []}, "empty"),
        ({"fps": "30"}, "must be a number"),
        ({"frame_size": (640,)}, "WIDTHxHEIGHT"),
        ({"max_map_drop": 0}, "needs labels"),
    ],
)
def test_it_checks_its_own_options(options, message):
    with pytest.raises(yolo_edge.InputError, match=message):
        yolo_edge.bench(**options)
