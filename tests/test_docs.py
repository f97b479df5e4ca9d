"""The manual's samples, run as they stand but for the engine's suffix."""

import math
import re
import shlex
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import cv2
import pytest

from tests.datasets.forms import write_other_forms
from tests.helpers import write_clip
from tests.paths import ROOT
from tests.ros.messages import image_message, typestore
from yolo_edge.demo.dataset import SHAPES_CHECKPOINT, write_split
from yolo_edge.media.scenes import make_scene

FRAME = make_scene(228, 400, 300).frame


@pytest.fixture(autouse=True)
def materials(cli, shapes_voc, monkeypatch):
    monkeypatch.setattr("yolo_edge.benchmarks.suite.TURNS", 1)
    # A busy machine must not fail the sample's gate by its deadlines.
    monkeypatch.setattr("yolo_edge.benchmarks.latency.Camera.wait", lambda _: math.inf)
    shutil.copy(SHAPES_CHECKPOINT, "ckpt.pt")
    shutil.copytree(shapes_voc / "JPEGImages", "calib")
    shutil.copytree(shapes_voc, "dataset")
    write_split(Path("dataset"), "train", range(600, 612))


def samples(page, language):
    found = re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert found
    return "".join(found).replace(".int8.engine", ".int8.onnx")


def run_commands(cli, page):
    for _, *arguments in map(shlex.split, samples(page, "sh").splitlines()):
        run = cli(*arguments)
        assert run.status == 0, run


def test_from_a_checkpoint_to_a_node(cli, monkeypatch, capsys):
    run_commands(cli, "docs/robot.md")
    store, published = typestore(), []
    for package in ("geometry_msgs", "vision_msgs"):
        kinds = {k.split("/")[2]: v for k, v in store.types.items() if k.startswith(package)}
        monkeypatch.setitem(sys.modules, f"{package}.msg", SimpleNamespace(**kinds))
    cv2.imwrite("dog.jpg", FRAME)
    publisher = SimpleNamespace(publish=published.append)
    names = {"frame": FRAME, "camera": [FRAME] * 3, "publisher": publisher}
    for page in ("README.md", "docs/python.md", "docs/robot.md"):
        exec(samples(page, "python"), names)
    names["on_image"](image_message(store, FRAME, "bgr8"))
    assert len(published[0].detections) == 3
    assert (names["result"].passed, names["result"].models[0].precision) == (True, "int8")
    assert capsys.readouterr().out.count("circle") == 4


def test_the_camera_sample(cli):
    assert cli("export", "ckpt.pt").status == cli("build", "--int8").status == 0
    write_clip("clip.mp4", 3)
    names = {}
    exec(samples("docs/cameras.md", "python").replace("csi://0", "clip.mp4"), names)
    assert (names["camera"].frames, names["picture"].shape) == (3, (300, 400, 3))
    assert len(names["found"]) > 0


def test_training(cli, shapes_voc):
    write_other_forms(shapes_voc, Path())
    for kind in ("images", "labels"):
        Path(kind, "é t").rename(Path(kind, "train"))
    names = Path("data.yaml").read_text("utf-8").splitlines()[-1]
    Path("data.yaml").write_text(f"train: images/train\ntest: images/train\n{names}")
    run_commands(cli, "docs/train.md")
