import gzip
import os
import zipfile
from pathlib import Path

import onnx
import pytest
import torch
from PIL import Image

from tests.helpers import assert_refused, files_under
from yolo_edge.checkpoints.native import restore_checkpoint, save_checkpoint
from yolo_edge.checkpoints.readers import Hints, read_checkpoint
from yolo_edge.demo.dataset import SHAPES_CHECKPOINT
from yolo_edge.export import pipeline


class MakesAFolderWhenUnpickled:
    def __reduce__(self):
        return os.mkdir, ("unpickled",)


def edited(change):
    def write(path):
        content = torch.load(SHAPES_CHECKPOINT, weights_only=True)
        change(content)
        torch.save(content, path)

    return write


def holding(content):
    return lambda path: path.write_bytes(content)


VGG = {
    "features.0.weight": torch.ones(4, 3, 3, 3),
    **{f"classifier.{index}.weight": torch.ones(4, 4) for index in (0, 3)},
    "classifier.6.weight": torch.ones(1000, 4),
}


def write_torchscript(path):
    """The entries of such an archive; torch has no public way left to make one."""
    with zipfile.ZipFile(path, "w") as archive:
        for name in ("data.pkl", "constants.pkl", "code/__torch__.py", "version"):
            archive.writestr(f"model/{name}", b"")


BAD_FILES = {
    "not a file": lambda path: None,
    "is empty": holding(b""),
    "web page": holding(b"\n<!DOCTYPE html><html>404</html>"),
    "git lfs pull": holding(b"version https://git-lfs.github.com/spec/v1\n"),
    "cut short": holding(SHAPES_CHECKPOINT.read_bytes()[:500_000]),
    "--cfg": holding(bytes(1000)),
    "YOLOv2": lambda path: (path.touch(), os.truncate(path, 44_948_600)),
    "could run code": lambda path: torch.save({"model": MakesAFolderWhenUnpickled()}, path),
    "state_dict()": lambda path: torch.save(torch.nn.Linear(1, 1), path),
    "not a YOLOv1 checkpoint": lambda path: torch.save(torch.nn.Linear(1, 1).state_dict(), path),
    "image classifier": lambda path: torch.save(VGG, path),
    "TorchScript": write_torchscript,
    "no state dict": lambda path: torch.save([torch.ones(1)], path),
    "gzip": holding(gzip.compress(b"weights")),
    "Darknet cfg": holding(b"[net]\nwidth=448"),
    "damaged": holding(b"\x10\0\0\0\0\0\0\0{cut short"),
    "NaN": edited(lambda c: c["state_dict"]["layers.2.conv.weight"][0].fill_(float("nan"))),
    "layers.0.bn.bias": edited(lambda c: c["state_dict"].pop("layers.0.bn.bias")),
    "Upgrade": edited(lambda c: c.update(format_version=2)),
    "layout": edited(lambda c: c.pop("architecture")),
    "control character": edited(lambda c: c["spec"].update(names=["\x1b[2J", "b", "c"])),
    "spec does not": edited(lambda c: c["spec"].update(names=["one"])),
}


def test_the_export_is_one_plain_folded_file(cli):
    run = cli("export", SHAPES_CHECKPOINT)
    assert run.status == 0
    assert "4x4 cells, 2 boxes in each, 3 classes" in run.out
    assert list(files_under(".")) == [Path("export/shapes.onnx")]
    model = onnx.load("export/shapes.onnx")
    onnx.checker.check_model(model, full_check=True)
    assert (model.ir_version, [(o.domain, o.version) for o in model.opset_import]) == (
        8,
        [("", 17)],
    )
    assert [value.name for value in (*model.graph.input, *model.graph.output)] == ["image", "grid"]
    operators = {node.op_type for node in model.graph.node}
    assert not operators & {"BatchNormalization", "Constant", "Identity", "Shape"}


@pytest.mark.parametrize("message", BAD_FILES)
def test_a_bad_file_gets_one_message_and_changes_nothing(cli, workspace, message):
    BAD_FILES[message](Path("shapes.pt"))
    before = files_under("export")
    assert_refused(cli("export", "shapes.pt"), "shapes.pt", message)
    assert files_under("export") == before
    assert not Path("unpickled").exists()


def test_a_graph_that_differs_from_its_module_is_not_written(cli, monkeypatch):
    simplify_layers = pipeline.simplify_layers

    def simplify_wrongly(graph):
        simplify_layers(graph)
        graph.weights["conv3.bias"] = graph.weights["conv3.bias"] + 0.05

    monkeypatch.setattr(pipeline, "simplify_layers", simplify_wrongly)
    assert_refused(cli("export", SHAPES_CHECKPOINT), "failed its check")
    assert not files_under(".")


def test_our_checkpoint_round_trips(cli):
    content = torch.load(SHAPES_CHECKPOINT, weights_only=True)
    save_checkpoint(*restore_checkpoint(content), Path("copy.pt"))
    cli("export", "copy.pt")
    cli("export", SHAPES_CHECKPOINT)
    assert Path("export/copy.onnx").read_bytes() == Path("export/shapes.onnx").read_bytes()


def test_libreyolo_names_follow_their_numbers(fast_yolo, tmp_path):
    content = torch.load(fast_yolo / "ckpt.pt", weights_only=True)
    names = tuple(content["names"].values())
    content["names"] = {str(k): v for k, v in reversed(content["names"].items())}
    torch.save(content, tmp_path / "ckpt.pt")
    assert read_checkpoint(tmp_path / "ckpt.pt", Hints()).names == names


def test_a_calibration_is_shown_at_export_and_a_bad_one_is_not_stored(cli, shapes_voc):
    run = cli("export", SHAPES_CHECKPOINT, "--calib", shapes_voc)
    assert (run.status, run.err.count("sensitivity"), "for TensorRT" in run.err) == (0, 2, True)
    Path("black").mkdir()
    Image.new("RGB", (64, 64)).save("black/a.png")
    before = files_under(".")
    run = cli("export", SHAPES_CHECKPOINT, "--calib", "black")
    assert_refused(run, "would refuse its calibration", "more varied")
    assert files_under(".") == before


@pytest.mark.parametrize("separator", [", ", ",", ";", " ", "\t", "|", "\u3001"])
def test_names_on_one_line_are_not_one_class(cli, separator):
    Path("names.txt").write_text(separator.join(["circle", "square", "triangle"]), "utf-8")
    assert_refused(cli("export", SHAPES_CHECKPOINT, "--names", "names.txt"), "looks like several")


@pytest.mark.parametrize("names", ["traffic light", "tench, Tinca tinca\nb c\nd"])
def test_a_name_may_have_several_words(cli, names):
    Path("names.txt").write_text(names)
    run = cli("export", SHAPES_CHECKPOINT, "--names", "names.txt")
    assert f"Classes: {', '.join(names.splitlines())}\n" in run.out


@pytest.mark.parametrize("option", ["--names", "--spec", "--cfg", "--calib"])
def test_no_input_is_the_output(cli, shapes_voc, option):
    Path("input").write_text(str(shapes_voc / "JPEGImages/500.png"))
    os.link("input", "out.onnx")
    run = cli("export", SHAPES_CHECKPOINT, option, "input", "-o", "out.onnx")
    assert_refused(run, "would be lost")
