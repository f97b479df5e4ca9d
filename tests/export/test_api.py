"""`export_checkpoint`, as a release script calls it."""

import os
from pathlib import Path

import numpy as np
import pytest

from tests.artifact.test_file_kinds import FOREIGN
from tests.helpers import assert_refused
from tests.paths import shared
from yolo_edge import Detector
from yolo_edge.demo.dataset import SHAPES_CHECKPOINT
from yolo_edge.export import export_checkpoint
from yolo_edge.media.scenes import make_scene


def test_it_takes_values_where_the_command_takes_files_and_prints_nothing(cli, shapes_voc, capsys):
    options = {"spec": {"resize": "pillow"}, "names": ["a", "b"], "calib": str(shapes_voc)}
    done = export_checkpoint(str(SHAPES_CHECKPOINT), **options)
    assert capsys.readouterr() == ("", "")
    assert (Path(done), done.spec.names) == (Path("export/shapes.onnx"), ("a", "b"))
    assert "last 1 of the network's 3 classes" in repr(done)
    Path("spec.yaml").write_text("resize: pillow")
    Path("names.txt").write_text("a\nb")
    files = "--spec", "spec.yaml", "--names", "names.txt", "--calib", shapes_voc
    cli("export", SHAPES_CHECKPOINT, *files, "-o", "command.onnx")
    with Detector(done) as ours, Detector("command.onnx") as its:
        assert ours.record == its.record


def test_the_released_checkpoint_exports_as_it_did(tmp_path):
    done = export_checkpoint(shared("released/shapes.pt"), tmp_path / "m.onnx")
    with Detector(done) as new, Detector(shared("released/shapes.onnx")) as old:
        assert len(new(frame := make_scene(228, 400, 300).frame)) == len(old(frame)) == 3
        np.testing.assert_allclose(new.last_grid(), old.last_grid(), atol=1e-4)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        *FOREIGN,
        ("saved/saved_model.pb", b"\x08\x01", "SavedModel"),
        ("model.ckpt.index", bytes(8), "TensorFlow"),
        ("m.engine", b"ftrt", "yolo-edge detect --model"),
        ("a.onnx", b"\x08\x08", "yolo-edge build"),
        ("yolov2-voc.weights", 202_704_260, "YOLOv2"),
        ("tiny.weights", 63_471_560, "YOLOv2"),
        ("yolov3.weights", 248_007_048, "YOLOv3"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_another_kind_of_file_is_named(cli, name, content, message):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(b"" if isinstance(content, int) else content)
    os.truncate(name, content if isinstance(content, int) else len(content))
    given = name.replace("/saved_model.pb", "").replace(".index", "")
    assert_refused(cli("export", given), given, message)
