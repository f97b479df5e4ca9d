"""Changed networks, and the many ways in which training scripts save them."""

import argparse
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from tests.checkpoints.forks import NarrowAladdin, NarrowPjh, seeded
from tests.helpers import assert_refused, write_case
from yolo_edge import Detector
from yolo_edge.media.scenes import make_textured_frame
from yolo_edge.spec import VOC_NAMES

FRAME = make_textured_frame(7, 448, 448)


def prefixed(prefix, state):
    return {prefix + key: value for key, value in state.items()}


def zeroed(state):
    return {key: torch.zeros_like(value) for key, value in state.items()}


def save_as_from_cuda(state, path):
    torch.save(state, "cpu.pt")
    with zipfile.ZipFile("cpu.pt") as source, zipfile.ZipFile(path, "w") as target:
        for name in source.namelist():
            content = source.read(name)
            if name.endswith("data.pkl"):
                assert b"X\3\0\0\0cpu" in content
                content = content.replace(b"X\3\0\0\0cpu", b"X\6\0\0\0cuda:1")
            target.writestr(name, content)


def wrapped(wrap):
    return lambda state, path: torch.save(wrap(state), path)


SAVERS = {
    "bare": torch.save,
    "data parallel": wrapped(lambda s: {"state_dict": prefixed("module.", s)}),
    "compiled": wrapped(lambda s: {"model": prefixed("module._orig_mod.", s)}),
    "lightning": wrapped(
        lambda s: {
            "state_dict": {**prefixed("net.", s), "loss.weights": torch.ones(3)},
            "hyper_parameters": argparse.Namespace(data=Path("voc")),
            "best": np.float64(0.5),
        }
    ),
    "averaged": wrapped(lambda s: {"model_state": zeroed(s), "ema_state": s}),
    "cuda": save_as_from_cuda,
    "before zip": lambda s, path: torch.save(s, path, _use_new_zipfile_serialization=False),
    "safetensors": save_file,
}


def assert_computes(network, export):
    with Detector(export) as detector, torch.no_grad():
        detector(FRAME, color="rgb")
        wanted = network.grid(torch.from_numpy(FRAME).permute(2, 0, 1)[None] / 255)
        np.testing.assert_allclose(detector.last_grid()[0], wanted, atol=1e-4)


@pytest.mark.parametrize("saver", SAVERS)
def test_however_it_was_saved(cli, saver):
    network = seeded(NarrowAladdin)
    SAVERS[saver](network.state_dict(), "fork.pt")
    run = cli("export", "fork.pt")
    assert (
        "aladdinpersson: 7x7 cells, 2 boxes in each, 3 classes\nClasses: class_0, class_1, class_2"
        in run.out
    )
    assert "Assumed: B=2" in run.out
    assert_computes(network, "export/fork.onnx")


@pytest.mark.parametrize("kind", [torch.float16, torch.bfloat16, torch.float64])
def test_other_precisions(cli, kind):
    network = seeded(NarrowAladdin).to(kind)
    torch.save(network.state_dict(), "fork.pt")
    cli("export", "fork.pt")
    assert_computes(network.float(), "export/fork.onnx")


def test_a_residual_fork_keeps_its_names_and_letterbox(cli):
    network = seeded(NarrowPjh)
    torch.save({"model_state": network.state_dict(), "class_list": {1: "b", 0: "a"}}, "fork.pt")
    run = cli("export", "fork.pt")
    assert "pjh5672-resnet: 14x14 cells, 1 box in each, 2 classes\nClasses: a, b\n" in run.out
    assert "letterboxed on grey 0" in run.out
    assert_computes(network, "export/fork.onnx")


def test_twenty_outputs_are_vocs_unless_fewer_are_named(cli):
    network = seeded(NarrowAladdin, 20)
    torch.save(network.state_dict(), "fork.pt")
    Path("names.txt").write_text("cat\ndog\n")
    cli("export", "fork.pt", "-o", "all.onnx")
    assert "the last 18 of" in cli("export", "fork.pt", "--names", "names.txt").out
    with Detector("all.onnx") as every, Detector("export/fork.onnx") as two:
        every(FRAME), two(FRAME)
        assert (every.names, two.names) == (VOC_NAMES, ("cat", "dog"))
        np.testing.assert_array_equal(two.last_grid(), every.last_grid()[..., :12])
    Path("names.txt").write_text("\n".join([*VOC_NAMES, "extra"]))
    assert_refused(cli("export", "fork.pt", "--names", "names.txt"), "21 class names")


def test_another_input_size_must_be_said(cli):
    torch.save(seeded(NarrowAladdin, 3, 5).state_dict(), "fork.pt")
    assert_refused(cli("export", "fork.pt"), "size: 320")
    Path("spec.yaml").write_text("size: 320")
    assert (
        "5x5 cells, 2 boxes in each, 3 classes"
        in cli("export", "fork.pt", "--spec", "spec.yaml").out
    )


def test_a_layer_that_the_dialect_lacks_is_never_dropped(cli):
    state = {**seeded(NarrowAladdin).state_dict(), "attention.weight": torch.ones(6, 6)}
    torch.save(state, "fork.pt")
    assert_refused(cli("export", "fork.pt"), "attention.weight", "--module")


def test_zjykzjs_grid_must_be_said(cli):
    checkpoint, _ = write_case("zjykzj-fastyolov1", Path())
    assert_refused(
        cli("export", checkpoint), "--dialect zjykzj-s7", "--dialect zjykzj-s14", "--module"
    )
    assert_refused(cli("export", checkpoint, "--dialect", "motokimura"), "--dialect")
    checkpoint.unlink()


def test_a_few_keys_are_not_taken_for_a_dialect(cli):
    keys = "model.2.model.0.weight", "model.0.layer1.0.conv1.weight"
    torch.save(dict.fromkeys(keys, torch.ones(1, 1, 1, 1)), "final")
    run = cli("export", "final")
    assert_refused(run, "some keys of tanjeffreyz-resnet", "--module")
    assert "--names" not in run.err


def test_tanjeffreyzs_classes_must_be_named(cli):
    """Its plain network, four channels wide. Where the guess needs help, --module is offered."""
    numbers = [0, 3, 6, 8, 10, 12, *(n + k for n in (15, 18, 21, 24, 27, 31, 34) for k in (0, 1))]
    state = {f"model.{n}.weight": torch.rand(4, 4, 1, 1) for n in (*numbers, 37, 39, 41, 43)}
    state["model.0.weight"] = torch.rand(4, 3, 7, 7)
    state.update({"model.46.weight": torch.rand(8, 196), "model.49.weight": torch.rand(1470, 8)})
    torch.save(state, "final")
    assert_refused(cli("export", "final"), "classes.json", "--names", "--module")
    Path("names.txt").write_text("\n".join([*VOC_NAMES, "extra"]))
    assert_refused(cli("export", "final", "--names", "names.txt"), "21 class names", "--module")
