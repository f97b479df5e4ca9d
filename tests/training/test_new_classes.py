"""Fine-tuning starts from what the checkpoint knows, and ends no worse than that."""

from dataclasses import replace
from pathlib import Path

import pytest
import torch

from tests.paths import shared
from tests.training.relabelled import add_a_fourth_shape, write_grouped_voc
from yolo_edge import bench, train
from yolo_edge.checkpoints.native import restore_checkpoint, save_checkpoint
from yolo_edge.datasets.layouts import read_dataset
from yolo_edge.demo.dataset import SHAPES_CHECKPOINT, write_split
from yolo_edge.export import export_checkpoint
from yolo_edge.training.initial_model import open_initial_model
from yolo_edge.training.new_classes import RowRates, faster_rows
from yolo_edge.training.validation import hold_back

TUNE = "train", "voc", "--from", SHAPES_CHECKPOINT


@pytest.fixture(autouse=True)
def one_turn(cli, monkeypatch):
    monkeypatch.setattr("yolo_edge.benchmarks.suite.TURNS", 1)


def write_scenes(count, **renamed):
    write_split(Path("voc"), "train", range(600, 600 + count))
    for path in Path("voc/Annotations").iterdir():
        for old, new in renamed.items():
            path.write_text(path.read_text().replace(old, new))
    return read_dataset(Path("voc"), ["train"])


def load(path):
    return restore_checkpoint(torch.load(path, weights_only=True))


def measured(checkpoint, data, **options):
    return bench(export_checkpoint(checkpoint), data=data, **options).models[0]


def test_renamed_and_merged_classes_work_from_the_first_step(cli):
    write_scenes(30, circle="round", square="angular", triangle="angular")
    run = cli(*TUNE, "--epochs", 1, "--lr", 1e-9)
    assert "round starts as a mix of the old classes, mostly 0.9" in run.err
    assert run.out.endswith("Export that file: yolo-edge export trained.pt\n")
    point = measured("trained.pt", "voc", split="train").operating_point
    assert min(point.recall, point.precision) > 0.85


def test_a_softmax_network_starts_as_well():
    network, spec = load(SHAPES_CHECKPOINT)
    network.architecture = replace(network.architecture, softmax=True)
    save_checkpoint(network, spec, Path("softmax.pt"))
    write_scenes(30, circle="round", square="angular", triangle="angular")
    done = train("voc", from_="softmax.pt", epochs=1, lr=1e-9)
    assert min(done.operating_point.recall, done.operating_point.precision) > 0.85


def test_a_mapped_class_is_the_sum_of_its_old_ones():
    samples, image = (
        write_scenes(2, square="angular", triangle="angular"),
        torch.rand(1, 3, 128, 128),
    )
    mapped = {"angular": ("square", "triangle")}
    new = open_initial_model(("angular", "circle"), None, SHAPES_CHECKPOINT, None, samples, mapped)
    before, after = (x.predict(image).classes for x in (load(SHAPES_CHECKPOINT)[0], new.network))
    torch.testing.assert_close(after, torch.stack([before[..., 1:].sum(3), before[..., 0]], 3))


def test_rows_with_a_rate_of_their_own_move_as_adam_would_move_them():
    def moved(rate, rates):
        network = load(SHAPES_CHECKPOINT)[0]
        weight, optimizer = (
            network.layers[-1].linear.weight,
            torch.optim.Adam(network.parameters(), rate),
        )
        before = weight.detach().clone()
        network(torch.full((1, 3, 128, 128), 0.4)).sum().backward()
        with faster_rows(network, rates, rate):
            optimizer.step()
        return weight.detach() - before

    found = moved(1e-3, RowRates(torch.tensor([5, 6]), torch.tensor([1e-2, 1e-9])))
    wanted = moved(1e-3, None)
    wanted[5] = moved(1e-2, None)[5]
    torch.testing.assert_close(found, wanted)


def test_a_seeded_tenth_is_held_back_from_100_images_up():
    samples = write_scenes(100)
    assert [len(part) for part in hold_back(samples[:99], 0)] == [99, 0]
    trained, held = ({one.image for one in part} for part in hold_back(samples, 0))
    assert (len(trained), len(held), trained & held) == (90, 10, set())
    assert [{one.image for one in hold_back(samples, n)[1]} == held for n in (0, 1)] == [
        True,
        False,
    ]


def test_the_best_file_is_the_start_if_training_only_harms(cli):
    write_scenes(100)
    run = cli(*TUNE, "--epochs", 2, "--lr", 0.03)
    assert "10 of the 100 images are held back" in run.err
    assert run.out.endswith("yolo-edge export trained.best.pt\n")
    start, best = (load(path)[0].state_dict() for path in (SHAPES_CHECKPOINT, "trained.best.pt"))
    torch.testing.assert_close(best, start, rtol=0, atol=0)


def test_a_model_that_finds_nothing_at_its_threshold_is_named(cli):
    write_scenes(12)
    network, spec = load(SHAPES_CHECKPOINT)
    for parameter in network.layers[-1].parameters():
        parameter.data[: 16 * 3] *= 0.02
    save_checkpoint(network, spec, Path("faint.pt"))
    run = cli(*TUNE, "--from", "faint.pt", "--epochs", 1, "--lr", 1e-9)
    assert ("finds almost nothing at conf 0.2" in run.err, "recall 0.00" in run.out) == (True, True)


def test_a_shape_unlike_the_old_ones_is_learnt(monkeypatch):
    add_a_fourth_shape(monkeypatch)
    write_split(Path("voc"), "train", range(1000, 1300))
    write_split(Path("voc"), "test", range(3000, 3100))
    model = measured(train("voc", from_=shared("released/shapes.pt")).recommended, "voc")
    diamond = model.evaluation.names.index("diamond")
    point, ap = model.tradeoffs.classes[diamond].point, model.accuracy.classes[diamond].all_point
    print(f"The fourth shape: {point}, AP {ap:.1f}")
    assert (point.recall > 0.7, ap > 85) == (True, True)  # the AP shows that circles are told apart


@pytest.mark.slow
def test_three_renamed_classes_on_60_photographs(fast_yolo):
    data = write_grouped_voc(Path("voc"), train=("calib", slice(60)), test=("test", slice(400)))
    model = measured(train(data, from_=fast_yolo / "ckpt.pt").recommended, data)
    point = model.operating_point
    print(f"mAP {model.map:.2f}, {point}")
    assert (model.map >= 46, point.recall >= 0.45, point.precision >= 0.40) == (True,) * 3


@pytest.mark.slow
def test_six_epochs_on_its_own_classes(fast_yolo):
    voc = shared("voc")
    done = train(voc, split="calib", from_=fast_yolo / "ckpt.pt", epochs=6)
    models = [fast_yolo / "ckpt.onnx", *map(export_checkpoint, (done.path, done.best))]
    calib, test = (
        [model.change.points for model in bench(models, data=voc, split=split).models[1:]]
        for split in ("calib", "test")
    )
    print(f"The last epoch and the best change mAP by {calib} on calib, and by {test} on test")
    assert (calib[0] > 2, min(test) >= -5) == (True, True)
