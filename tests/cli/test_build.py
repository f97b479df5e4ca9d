import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from tests.helpers import assert_refused, files_under
from yolo_edge.artifact.metadata import CALIBRATION_KEY
from yolo_edge.demo.dataset import SHAPES_CHECKPOINT
from yolo_edge.graph.storage import load_graph, save_graph
from yolo_edge.targets.cpu import target

pytestmark = pytest.mark.usefixtures("workspace")


def forget_the_calibration():
    graph = load_graph(Path("export/shapes.onnx"))
    del graph.metadata[CALIBRATION_KEY]
    save_graph(graph, Path("export/shapes.onnx"))


@pytest.mark.parametrize(
    ("flags", "name"),
    [
        ("", "fp32"),
        ("--fp16", "fp16"),
        ("--int8", "int8"),
        ("--graph-for 10", "fp16.trt10"),
        ("--int8 --graph-for 11", "int8.trt11"),
    ],
)
def test_writes_the_engine_and_its_record(cli, flags, name):
    run = cli("build", *flags.split())
    assert run.status == 0
    assert "Using export/shapes.onnx" in run.err
    assert sorted(path.name for path in Path("engines").iterdir()) == [
        f"shapes.{name}.onnx",
        f"shapes.{name}.onnx.json",
    ]
    record = json.loads(Path(f"engines/shapes.{name}.onnx.json").read_text())
    assert (record["backend"], record["precision"]) == ("cpu", name[:4])


def test_graph_for_prints_that_versions_flags(cli):
    flags = "--tacticSources=-CUBLAS,-CUBLAS_LT,-CUDNN --fp16 --int8 --precisionConstraints=prefer"
    assert flags in cli("build", "--int8", "--graph-for", 8).out
    assert "'--onnx=a b.onnx' --noTF32\n" in cli("build", "--graph-for", 11, "-o", "a b.onnx").out


def test_graph_for_says_when_it_could_not_check(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert "not checked" in cli("build", "--int8", "--graph-for", 8).out


def test_images_come_from_the_flag_then_the_export_then_the_folder(cli, shapes_voc):
    shutil.copytree(shapes_voc / "JPEGImages", "calib")
    assert f"20 images from {shapes_voc}" in cli("build", "--int8", "--calib", shapes_voc).err
    assert "Using the calibration" in cli("build", "--int8").err
    forget_the_calibration()
    assert "20 images from calib" in cli("build", "--int8").err
    shutil.rmtree("calib")
    assert_refused(cli("build", "--int8"), "./calib/")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--int8 --calib empty", "holds no images"),
        ("--int8 --calib missing", "missing"),
        ("--int8 --calib broken", "a.jpg"),
        ("--int8 --calib black", "more varied"),
        ("--calib empty", "Add --int8"),
        ("--int8 --fp16", "one of"),
        ("--graph-for 9", "8, 10 or 11"),
        ("--backend tensorrt", "NVIDIA GPU"),
        ("missing.onnx", "not a file"),
        ("broken/a.jpg", "not an ONNX model"),
        ("engines/shapes.int8.onnx", "already an engine"),
        ("-o export/shapes.onnx", "would be lost"),
        ("-o a.engine", ".onnx"),
        ("-o broken/a.jpg/a.onnx", "a.jpg"),
    ],
)
def test_bad_input_changes_nothing(cli, arguments, message):
    cli("build", "--int8")
    for folder in ("empty", "broken", "black"):
        Path(folder).mkdir()
    Path("broken/a.jpg").write_text("text")
    Image.new("RGB", (64, 64)).save("black/a.png")
    before = files_under(".")
    assert_refused(cli("build", *arguments.split()), message)
    assert files_under(".") == before


def test_an_engine_that_fails_its_probes_does_not_replace_the_old_one(cli, monkeypatch):
    def lower_wrongly(graph, *_):
        graph.weights["conv4.weight"] = graph.weights["conv4.weight"] * 0

    cli("build")
    before = files_under(".")
    monkeypatch.setattr(target, "lower_for_cpu", lower_wrongly)
    assert_refused(cli("build"), "failed its check")
    assert files_under(".") == before


def test_with_several_exports_or_none_it_stops(cli):
    shutil.copy("export/shapes.onnx", "export/other.onnx")
    assert_refused(cli("build"), "export/other.onnx, export/shapes.onnx")
    shutil.rmtree("export")
    assert_refused(cli("build"), "yolo-edge export")


def test_a_workstations_export_builds_here(cli, shapes_voc):
    """Under `make test-robot` the export comes from the newest packages, and this is Python 3.8."""
    python = os.environ.get("WORKSTATION_PYTHON", sys.executable)
    command = [python, "-m", "yolo_edge", "export", SHAPES_CHECKPOINT, "--calib", shapes_voc]
    subprocess.run(command, check=True)
    run = cli("build", "--int8")
    assert run.status == 0
    assert "made from 20 images" in run.err
