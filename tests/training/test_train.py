import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.datasets.forms import NAMES, write_other_forms
from tests.helpers import assert_refused, files_under, run_python
from tests.paths import shared
from yolo_edge.checkpoints.native import restore_checkpoint
from yolo_edge.datasets.layouts import read_dataset
from yolo_edge.demo.dataset import SHAPES_CHECKPOINT, write_split
from yolo_edge.training import loop
from yolo_edge.training.examples import jitter
from yolo_edge.training.initial_model import open_initial_model

TUNE = "train", "voc", "--from", SHAPES_CHECKPOINT, "--epochs", 3


@pytest.fixture
def voc(cli):
    for split, first in (("train", 600), ("val", 700), ("test", 800)):
        write_split(Path("voc"), split, range(first, first + 12))
    return Path("voc")


def weights(path="trained.pt"):
    return torch.load(path, weights_only=True)["state_dict"]


def fail_at(monkeypatch, step, failure):
    real, calls = loop.yolo_loss, iter(range(1, 10**6))
    monkeypatch.setattr(
        loop, "yolo_loss", lambda *a: failure(real(*a)) if next(calls) == step else real(*a)
    )


def test_new_classes_go_through_export_build_and_bench(cli, voc):
    for path in (voc / "Annotations").iterdir():
        path.write_text(path.read_text().replace("circle", "wheel"))
    # Twelve images teach a class more or less well by the starting weights, so those are fixed.
    run = cli(*TUNE, "--from", shared("released/shapes.pt"), "--epochs", 40, "--lr", 1e-3)
    assert run.out.count(", validation mAP") == 40
    assert sorted(path.name for path in Path().glob("*.pt")) == ["trained.best.pt", "trained.pt"]
    assert "square, triangle, wheel" in cli("export", "trained.best.pt").out
    cli("build", "--int8", "--calib", voc)
    cli("bench", "--data", voc, "--json", "b.json")
    for model in json.loads(Path("b.json").read_text())["models"]:
        assert model["classes"]["wheel"]["all_point"] > 80


def test_a_new_last_layer_keeps_the_boxes_and_the_classes_whose_names_match(shapes_voc):
    old, _ = restore_checkpoint(torch.load(SHAPES_CHECKPOINT, weights_only=True))
    samples = read_dataset(shapes_voc, ["test"])
    new, spec, *_ = open_initial_model(tuple(NAMES), None, SHAPES_CHECKPOINT, None, samples, {})
    before, after = (network.predict(torch.full((1, 3, 128, 128), 0.4)) for network in (old, new))
    torch.testing.assert_close(after[:2], before[:2])
    torch.testing.assert_close(after.classes[..., [2, 3, 0]], before.classes)
    assert (spec.names, after.classes[..., 1].any()) == (tuple(NAMES), False)


def test_an_interrupted_run_ends_as_an_unbroken_one_does(cli, voc, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    cli(*TUNE, "-o", "whole.pt")
    fail_at(monkeypatch, 4, interrupt)
    assert cli(*TUNE).status != 0
    assert_refused(cli(*TUNE, "--seed", 1), "unfinished run")
    assert "Resuming after epoch 1" in cli(*TUNE).err
    torch.testing.assert_close(weights(), weights("whole.pt"), rtol=0, atol=0)
    cli(*TUNE, "--seed", 1)
    assert not all(map(torch.equal, weights().values(), weights("whole.pt").values()))


def test_a_nan_loss_keeps_the_last_good_epoch(cli, voc, monkeypatch):
    fail_at(monkeypatch, 5, lambda terms: terms * float("nan"))
    assert_refused(cli(*TUNE), "NaN in epoch 3", "keeps epoch 2")
    assert all(tensor.isfinite().all() for tensor in weights().values())


@pytest.mark.parametrize("form", ["coco.json", "data.yaml"])
def test_the_other_forms_keep_their_class_list(cli, voc, form):
    dataset = write_other_forms(voc, Path("forms")) / form
    assert cli(TUNE[0], dataset, *TUNE[2:], "--split", "val", "--epochs", 1).status == 0
    assert torch.load("trained.pt", weights_only=True)["spec"]["names"] == tuple(NAMES)


def test_the_test_split_is_not_for_validation(cli, voc):
    (voc / "ImageSets/Main/val.txt").unlink()
    assert "mAP" not in cli(*TUNE).out
    assert not Path("trained.best.pt").exists()


def test_a_second_run_leaves_no_best_epoch_of_the_first(cli, voc, monkeypatch):
    cli(*TUNE)
    (voc / "ImageSets/Main/val.txt").unlink()
    before = files_under(".")
    fail_at(monkeypatch, 1, lambda terms: terms * float("nan"))
    assert_refused(cli(*TUNE), "nothing was written")
    assert files_under(".") == before
    assert "Removed trained.best.pt" in cli(*TUNE).err
    assert list(Path().glob("*.pt")) == [Path("trained.pt")]


def test_a_full_disk_is_named_and_keeps_the_old_weights(cli, voc):
    cli(*TUNE)
    before = files_under(".")
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))"
    run = run_python(f"{full}; import yolo_edge.__main__", *TUNE)
    assert run.returncode == 2
    assert "Error: trained.pt could not be written: File too large." in run.stderr
    assert files_under(".") == before


def test_a_backbone_fills_the_first_layers_and_all_of_them_learn(cli, voc):
    counts = [16] * 4 + [16 * 27] + [32] * 4 + [32 * 144]  # two convolutions with batch norm
    values = [np.full(count, (index + 1) / 100, "<f4") for index, count in enumerate(counts)]
    Path("tiny.conv.4").write_bytes(np.int32([0, 1, 0, 0]).tobytes() + b"".join(map(bytes, values)))
    start = open_initial_model(("a",), None, Path("tiny.conv.4"), None, [], {})
    assert start.network.state_dict()["layers.2.conv.weight"].unique() == pytest.approx(0.1)
    write_split(voc, "two", [1, 2])
    options = "--split", "two", "--val-split", "two", "--epochs", 1
    assert cli("train", voc, "--from", "tiny.conv.4", *options).status == 0
    assert len(weights()["layers.0.conv.weight"].unique()) > 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--from a.best.pt -o a.best.pt", "would be lost"),
        ("--from a.best.pt -o a.pt", "would be lost"),
        ("--from a.best.pt --arch yolov1", "not a yolov1"),
        ("-o voc/Annotations/700.xml", "would be lost"),
        ("-o voc/ImageSets/Main/train.txt", "would be lost"),
        ("--from missing.pt", "missing.pt"),
        ("--split test", "800.xml"),
        ("--val-split other", "no split 'other'"),
        ("--device 3", "torch can use cpu"),
        ("--lr nan", "above 0"),
        ("--from a.best.pt --map circle", "Write it as"),
        ("--from a.best.pt --map disc=circle", "the dataset's classes are"),
        ("--from a.best.pt --map circle=disc,square", "the classes of a.best.pt are"),
        ("--map circle=square", "Give that detector with --from"),
    ],
)
def test_bad_input_stops_it_before_the_first_step(cli, voc, arguments, message):
    shutil.copy(SHAPES_CHECKPOINT, "a.best.pt")
    (voc / "Annotations/800.xml").write_text("<annotation>")
    before = files_under(".")
    assert_refused(cli("train", voc, *arguments.split()), message)
    assert files_under(".") == before


@given(st.integers(0, 999), st.integers(0, 80), st.integers(0, 40))
def test_boxes_move_with_their_pixels(seed, left, top):
    frame = np.zeros((60, 100, 3), np.uint8)
    frame[top : top + 20, left : left + 20] = 255
    boxes = np.array([[left, top, left + 20, top + 20.0]])
    window, moved, visible = jitter(frame, boxes, np.random.default_rng(seed))
    rows, columns = np.nonzero(window[..., 0] == 255)
    assert visible[0] == (len(rows) > 100) or len(rows) == 100
    if len(rows):
        wanted = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
        assert moved[0] * (window.shape[1::-1] * 2) == pytest.approx(wanted)
