"""`yolo_edge.train`, as a release script calls it."""

from pathlib import Path

import pytest
import torch

import yolo_edge
from yolo_edge.demo.dataset import SHAPES_CHECKPOINT


def test_it_gives_what_the_command_does_and_prints_nothing(cli, shapes_voc, capsys):
    seen, before = [], torch.get_rng_state()
    options = {"split": "test", "val_split": "test", "epochs": 2, "on_epoch": seen.append}
    done = yolo_edge.train(shapes_voc, from_=SHAPES_CHECKPOINT, output="api.pt", **options)
    assert capsys.readouterr() == ("", "")
    assert torch.equal(torch.get_rng_state(), before)
    assert (done.path, done.best, tuple(seen)) == (Path("api.pt"), Path("api.best.pt"), done.epochs)
    assert done.best_map >= max(epoch.validation_map for epoch in done.epochs) > 90
    assert any("trained on too" in note for note in done.notes)
    cli("train", shapes_voc, "--split", "test", "--epochs", 2, "--from", SHAPES_CHECKPOINT)
    ours, its = (torch.load(p, weights_only=True)["state_dict"] for p in (done.path, "trained.pt"))
    torch.testing.assert_close(ours, its, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("name", "value"),
    [("epochs", 0), ("batch", 1.5), ("arch", "yolov8"), ("seed", -1), ("seed", 2**40), ("lr", "1")],
)
def test_it_checks_its_own_options(name, value):
    with pytest.raises(yolo_edge.InputError, match=f"--{name}"):
        yolo_edge.train("voc", **{name: value})
