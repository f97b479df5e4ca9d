import json
import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.helpers import assert_refused, files_under, run_python
from yolo_edge import Detector
from yolo_edge.media import draw
from yolo_edge.media.scenes import make_scene

SCENE = make_scene(228, 400, 300)


@pytest.fixture(autouse=True)
def pictures(cli, workspace):
    cli("build")
    for name in ("in/a.png", "in/sub/a.png"):
        Path(name).parent.mkdir(exist_ok=True)
        Image.fromarray(SCENE.frame[..., ::-1]).save(name)


def test_json_and_drawings(cli):
    run = cli("detect", "in", "--json", "found.json", "--save", "out")
    assert run.status == 0
    assert "Using engines/shapes.fp32.onnx" in run.err
    images = json.loads(Path("found.json").read_text())["images"]
    assert [image["path"] for image in images] == ["in/a.png", "in/sub/a.png"]
    rows = sorted(images[0]["detections"], key=lambda row: row["class_id"])
    assert [row["name"] for row in rows] == ["circle", "square", "triangle"]
    np.testing.assert_allclose([row["box"] for row in rows], SCENE.boxes, atol=20)
    changed = (np.asarray(Image.open("out/sub/a.png")) != SCENE.frame[..., ::-1]).any(axis=2)
    x1, y1, _, y2 = map(int, rows[0]["box"])
    assert changed[y1 + 1 : y2, x1 + 1].all()
    assert changed.mean() < 0.15


def test_a_folders_other_files_are_not_left_out_in_silence(cli):
    assert "leaves out" not in cli("detect", "in").err
    Path("in/sub/clip.mp4").touch()
    run = cli("detect", "in")
    assert (run.status, "leaves out 1 file, such as in/sub/clip.mp4" in run.err) == (0, True)


def test_json_on_stdout_is_all_that_is_there(cli):
    cli("detect", "in", "--json", "found.json")
    assert cli("detect", "in", "--json", "-").out == Path("found.json").read_text()
    assert not Path("-").exists()


def test_the_public_drawing_is_the_one_that_is_saved(cli):
    cli("detect", "in/a.png", "--save", "out")
    with Detector("engines/shapes.fp32.onnx") as detector:
        found = detector(SCENE.frame)
    saved = np.asarray(Image.open("out/a.png"))[..., ::-1]
    np.testing.assert_array_equal(draw(SCENE.frame, found), saved)
    np.testing.assert_array_equal(draw(SCENE.frame[..., ::-1], found, "rgb"), saved)


def test_drawings_inside_the_source_are_not_read_the_next_time(cli):
    assert cli("detect", "in", "--save", "in/out") == cli("detect", "in", "--save", "in/out")


def test_a_graph_for_tensorrt_does_not_hide_the_engine(cli):
    cli("build", "--graph-for", 8)
    assert "shapes.fp32.onnx" in cli("detect", "in").err
    cli("build", "--int8")
    assert_refused(cli("detect", "in"), "shapes.fp32.onnx, engines/shapes.int8.onnx")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("in --save in", "would replace"),
        ("in/a.png in/sub/a.png --save out", "would both be drawn"),
        ("in --json in/a.png", "would be lost"),
        ("in --json engines/shapes.fp32.onnx.json", "would be lost"),
        ("in missing.png", "does not exist"),
        ("export", "holds no images"),
        ("in export/shapes.onnx --json found.json", "cannot be read as an image"),
        ("in --conf 20", "0 to 1"),
    ],
)
def test_bad_input_changes_nothing(cli, arguments, message):
    before = files_under(".")
    assert_refused(cli("detect", *arguments.split()), message)
    assert files_under(".") == before


def test_a_name_that_the_locale_cannot_print():
    Path("in/a.png").rename("in/é.png")
    ascii_only = {**os.environ, "PYTHONIOENCODING": "ascii"}
    run = run_python("import yolo_edge.__main__", "detect", "in", env=ascii_only)
    assert (run.returncode, run.stdout.count("circle")) == (0, 2)
