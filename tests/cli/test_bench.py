import json
import shutil
from pathlib import Path

import pytest

from tests.helpers import assert_refused

pytestmark = pytest.mark.usefixtures("workspace")


def results():
    return json.loads(Path("b.json").read_text())["models"]


def relabelled(voc, rename):
    shutil.copytree(voc, "voc")
    for path in Path("voc/Annotations").iterdir():
        text = path.read_text()
        for name in ("circle", "square", "triangle"):
            text = text.replace(name, rename(name))
        path.write_text(text)
    return "voc"


def test_the_export_and_its_engines_side_by_side(cli, shapes_voc):
    cli("build", "--int8")
    run = cli("bench", "--data", shapes_voc, "--json", "b.json")
    assert [(m["path"], m["backend"], m["precision"]) for m in results()] == [
        ("export/shapes.onnx", "cpu", "fp32"),
        ("engines/shapes.int8.onnx", "cpu", "int8"),
    ]
    for model in results():
        latency = model["latency_ms"]
        assert 0 < latency["p50"] <= latency["p90"] <= latency["p99"]
        assert 90 < min(model["map"], model["map_voc07"]) <= 100.001
    assert f"{results()[1]['map'] - results()[0]['map']:+.2f}" in run.out
    assert max(map(len, run.out.splitlines())) <= 80


def test_without_labels_map_is_null_and_other_models_engines_are_left_out(cli):
    cli("build")
    record = Path("engines/shapes.fp32.onnx.json")
    record.write_text(json.dumps({**json.loads(record.read_text()), "weights_sha256": "other"}))
    assert "Leaving out engines/shapes.fp32.onnx" in cli("bench", "--json", "b.json").err
    assert [(model["map"], model["map_voc07"]) for model in results()] == [(None, None)]


def test_classes_match_by_name_in_any_case(cli, shapes_voc):
    voc = relabelled(shapes_voc, lambda name: "box" if name == "square" else name.upper())
    assert "no such class: box" in cli("bench", "--data", voc, "--json", "b.json").err
    assert results()[0]["map"] > 90


def test_a_dataset_of_other_classes_is_refused(cli, shapes_voc):
    assert_refused(cli("bench", "--data", relabelled(shapes_voc, lambda _: "cat")), "cat", "circle")


def test_a_file_name_is_not_markup(cli):
    shutil.copy("export/shapes.onnx", "[red]a.onnx")
    assert "[red]a.onnx" in cli("bench", "[red]a.onnx").out


@pytest.mark.parametrize("size", ["640", "0x480", "99999x2"])
def test_a_bad_frame_size(cli, size):
    assert_refused(cli("bench", "--frame-size", size), size)
