"""What version 0.1.0 stored still opens, and means what it did."""

import json
from pathlib import Path

import numpy as np
import pytest

from tests.paths import shared
from yolo_edge import Detector, ModelError, bench, build
from yolo_edge.artifact.calibration import Calibration
from yolo_edge.artifact.metadata import DIGEST_KEY
from yolo_edge.artifact.onnx_file import read_metadata
from yolo_edge.artifact.record import Record
from yolo_edge.media.images import read_image


@pytest.fixture
def released():
    return shared("released")


def test_these_tests_know_every_file(released):
    """`shapes.pt` needs torch, and is opened by tests/export/test_api.py."""
    assert {path.name for path in released.iterdir()} == {
        *("detections.json", "float.json", "scenes", "shapes.pt"),
        *("shapes.onnx", "shapes.int8.onnx", "shapes.int8.onnx.json"),
    }


def test_the_engine_finds_what_it_found_then(released):
    engine = released / "shapes.int8.onnx"
    assert DIGEST_KEY not in read_metadata(engine)
    images = json.loads((released / "detections.json").read_text())["images"]
    assert images
    with Detector(engine) as detector:
        assert detector.record == Record.beside(engine)
        for image in images:
            found = detector(read_image(released / "scenes/JPEGImages" / Path(image["path"]).name))
            rows = [(one.name, *one.box, one.score) for one in found]
            wanted = [(one["name"], *one["box"], one["score"]) for one in image["detections"]]
            assert [row[0] for row in sorted(rows)] == [row[0] for row in sorted(wanted)]
            new, old = (np.array([row[1:] for row in sorted(side)]) for side in (rows, wanted))
            np.testing.assert_allclose(new[:, :4], old[:, :4], atol=4)
            np.testing.assert_allclose(new[:, 4], old[:, 4], atol=0.05)


def test_its_export_builds_and_its_result_is_the_reference(released, tmp_path, monkeypatch):
    monkeypatch.setattr("yolo_edge.benchmarks.suite.TURNS", 1)
    export = released / "shapes.onnx"
    assert set(Calibration.stored_in(read_metadata(export)).targets) == {"cpu", "tensorrt"}
    options = {"fp32": {}, "int8": {"int8": True}, "graph": {"int8": True, "graph_for": 8}}
    engines = [
        build(export, output=tmp_path / f"{name}.onnx", **more) for name, more in options.items()
    ]
    models = [*engines, released / "shapes.int8.onnx"]
    data, reference = released / "scenes", released / "float.json"
    result = bench(models, data=data, reference=reference, max_map_drop=2)
    assert result.passed
    assert result.models[0].change.points == pytest.approx(0, abs=0.01)


def test_a_version_that_no_release_wrote_is_refused(released):
    fields = json.loads((released / "shapes.int8.onnx.json").read_text())
    with pytest.raises(ModelError, match=r"format version 1.*Export it again"):
        Record.from_json(json.dumps({**fields, "format_version": 1}), Path("a"))
