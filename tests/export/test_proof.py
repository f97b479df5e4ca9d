"""`export --data`: a spec is proved, beaten or found."""

import re
import shutil
import time
from pathlib import Path

import pytest
import torch
from torch import nn

from tests.export.disguises import Disguised, save_disguised, save_onnx, seeded_spec
from tests.helpers import assert_refused, files_under, shared_map
from tests.paths import shared
from yolo_edge import Detector, InputError, ModelError
from yolo_edge.checkpoints.spec_file import read_spec, spec_text
from yolo_edge.datasets.layouts import read_dataset
from yolo_edge.demo.dataset import SHAPES_CHECKPOINT, write_split
from yolo_edge.export import export_checkpoint, export_module
from yolo_edge.media.images import read_image
from yolo_edge.metrics.average_precision import mean_ap
from yolo_edge.metrics.scoring import truths_for

READING = ("layout", "order", "centres", "sizes", "boxes", "side", "names")


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scenes")
    write_split(folder, "train", range(800, 824))
    return folder


def map_on(dataset, model):
    samples = read_dataset(dataset, ["test"])
    with Detector(model, conf=0.001) as detector:
        found = [detector(read_image(sample.image)) for sample in samples]
        return mean_ap(found, truths_for(samples, detector.names)).all_point


def test_a_foreign_file_is_read_from_its_labels_and_its_spec_can_be_used(cli, scenes, shapes_voc):
    true = read_spec(save_disguised(SHAPES_CHECKPOINT, 1, "m.onnx", class_order=[2, 0, 1]))
    assert_refused(cli("export", "m.onnx"), "--data", "order")
    run = cli("export", "m.onnx", "--data", scenes)
    assert "Wrote the spec that was found to export/m.spec.yaml" in run.out
    assert "Assumed" not in run.out
    assert "The images could not tell" in run.out
    found = read_spec("export/m.spec.yaml")
    assert [found[key] for key in READING] == [true[key] for key in READING]
    assert map_on(shapes_voc, "export/m.onnx") > 95
    assert cli("export", "m.onnx", "--spec", "export/m.spec.yaml", "-o", "again.onnx").status == 0
    assert Path("again.onnx").read_bytes() == Path("export/m.onnx").read_bytes()


def test_a_module_needs_no_spec_nor_size_and_keys_that_are_given_stay(tmp_path, scenes, shapes_voc):
    module = Disguised(SHAPES_CHECKPOINT, seeded_spec(2))
    export_module(module, {"resize": "darknet"}, tmp_path / "m.onnx", data=scenes)
    found = read_spec(tmp_path / "m.spec.yaml")
    assert (found["resize"], found["size"][0]) == ("darknet", module.true.width)
    assert map_on(shapes_voc, tmp_path / "m.onnx") > 95


def test_a_right_spec_is_proved_and_none_is_written(tmp_path, scenes):
    proof = export_checkpoint(SHAPES_CHECKPOINT, tmp_path / "m.onnx", data=scenes).proof
    assert (proof.images, proof.map > 95, proof.spec_file) == (24, True, None)
    assert list(files_under(tmp_path)) == [tmp_path / "m.onnx"]


@pytest.mark.parametrize(
    "wrong", [{"sizes": "image"}, {"names": ["square", "circle", "triangle"]}], ids=str
)
def test_a_wrong_spec_stops_the_export_and_the_one_printed_works(cli, scenes, shapes_voc, wrong):
    Path("spec.yaml").write_text(spec_text(wrong))
    run = cli("export", SHAPES_CHECKPOINT, "--spec", "spec.yaml", "--data", scenes)
    assert_refused(run, "the one below scores")
    assert list(files_under(".")) == [Path("spec.yaml")]
    Path("spec.yaml").write_text(run.err.partition("Error: ")[2].partition("\n")[2])
    assert cli("export", SHAPES_CHECKPOINT, "--spec", "spec.yaml").status == 0
    assert map_on(shapes_voc, "export/shapes.onnx") > 95


def random_network(seed, side, cells, classes):
    torch.manual_seed(seed)
    body = nn.Conv2d(3, 8, side // cells, side // cells), nn.ReLU(), nn.Flatten()
    return nn.Sequential(*body, nn.Linear(8 * cells**2, cells**2 * (10 + classes)))


def test_a_random_network_is_refused_and_nothing_is_written(cli, scenes):
    save_onnx(random_network(0, 64, 4, 3), "m.onnx", (1, 3, 64, 64))
    assert_refused(cli("export", "m.onnx", "--data", scenes), "With no spec does this network")
    assert list(files_under(".")) == [Path("m.onnx")]


@pytest.mark.parametrize(
    ("module", "message"),
    [(nn.Conv2d(1, 7, 3), "other sizes too"), (nn.MaxPool2d(8, return_indices=True), "a tuple")],
)
def test_a_network_that_cannot_be_searched_says_why(tmp_path, scenes, module, message):
    with pytest.raises(ModelError, match=message):
        export_module(module, None, tmp_path / "m.onnx", data=scenes)


def test_what_cannot_prove_anything_is_refused(tmp_path, scenes):
    write_split(tmp_path / "few", "train", range(9))
    for options, message in (
        ({"data": tmp_path / "few"}, "needs 10 images"),
        ({"data": scenes, "names": ["a", "b", "c"]}, "nothing to score"),
        ({"data": scenes, "split": "val"}, "no split 'val'"),
        ({"split": "val"}, "Add --data"),
    ):
        with pytest.raises(InputError, match=message):
            export_checkpoint(SHAPES_CHECKPOINT, tmp_path / "m.onnx", **options)


@pytest.fixture(scope="module")
def fifty_photographs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fifty")
    for sample in read_dataset(shared("voc"), ["calib"])[:50]:
        shutil.copy(sample.image, folder)
        shutil.copy(sample.labels, folder)
    return folder


@pytest.mark.slow
def test_the_shared_model_is_recovered_from_twenty_disguises(
    tmp_path, fast_yolo, fifty_photographs
):
    plain, recovered, foreign = shared_map(fast_yolo / "ckpt.onnx"), 0, tmp_path / "foreign.onnx"
    for seed in range(20):
        # A sigmoid clips the model's class values to 0..1, so a disguise has its own mAP.
        true = save_disguised(fast_yolo / "ckpt.pt", seed, foreign)
        own = shared_map(export_checkpoint(foreign, tmp_path / "true.onnx", spec=true).path)
        start = time.monotonic()
        done = export_checkpoint(foreign, tmp_path / "found.onnx", data=fifty_photographs)
        seconds, found = time.monotonic() - start, shared_map(done.path)
        recovered += abs(found - own) <= 1 and found >= plain - 1
        print(f"Seed {seed}: {found:.2f} in {seconds:.0f} s; true spec {own:.2f}", flush=True)
    assert recovered >= 19


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_a_random_network_finds_nothing_in_photographs(tmp_path, fifty_photographs, seed):
    with pytest.raises(ModelError, match="With no spec") as refusal:
        export_module(
            random_network(seed, 448, 7, 20), None, tmp_path / "m.onnx", data=fifty_photographs
        )
    print(re.search(r"the best scores \S+", str(refusal.value))[0])
