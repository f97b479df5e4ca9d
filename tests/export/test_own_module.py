"""Networks that only the user's code describes, and the examples that show how."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from tests.helpers import assert_refused
from yolo_edge import Detector, InputError
from yolo_edge.checkpoints.canonical import Canonical
from yolo_edge.checkpoints.encoding import Encoding
from yolo_edge.demo.dataset import SHAPES_CHECKPOINT
from yolo_edge.export import export_module

EXAMPLES = Path(__file__).parents[2] / "export"
SPEC = {
    "size": 32,
    "resize": "opencv",
    "divide_by": 255,
    "boxes": 1,
    "layout": "planes",
    "order": ["xywhp", "classes"],
    "sigmoid": [],
    "sizes": "image",
}
OWN_MODULE = "--module", f"{EXAMPLES}/own_module.py:SmallYolo"


class Constant(nn.Module):
    def __init__(self, values):
        super().__init__()
        self.values = values

    def forward(self, _):
        return self.values


class FindsTheRedCorner(nn.Module):
    """One cell, whose box runs from the input's centre to the far edges of what is red."""

    def forward(self, image):
        red = (image[0, 0] - image[0, 1]).clamp(0, 1)
        size = torch.stack([red.amax(0).mean(), red.amax(1).mean()])
        return torch.cat([0.5 + size / 2, size, torch.ones(2)]).reshape(1, 6, 1, 1)


def test_every_example_runs(cli):
    shutil.copytree(EXAMPLES, "export", ignore=shutil.ignore_patterns("*.onnx"))
    Path("yolo_edge").symlink_to(SHAPES_CHECKPOINT.parents[1])
    blocks = re.findall(r"```sh\n(.*?)```", (EXAMPLES / "README.md").read_text(), re.DOTALL)
    for program, *arguments in map(shlex.split, "".join(blocks).splitlines()):
        if program == "python":
            subprocess.run([sys.executable, *arguments], check=True)
        else:
            assert cli(*arguments).status == 0
    specs = {}
    for path in Path("export").glob("*.onnx"):
        with Detector(path) as detector:
            specs[path.stem] = detector.record.spec
    assert specs["own_module"] == specs["from_python"]
    assert specs["own_module"].names == specs["shapes"].names == ("cone", "pallet", "person")
    assert (specs["shapes"].letterbox.fill, specs["two_classes"].classes) == (114, 2)


@given(
    st.permutations("xywhp"),
    st.integers(1, 5),
    st.integers(0, 2),
    st.sampled_from(["cells", "planes", "blocks"]),
    st.tuples(st.integers(1, 3), st.integers(1, 3), st.integers(1, 4)),
)
def test_any_order_and_layout_becomes_the_grid(fields, cut, classes_at, layout, counts):
    side, boxes, classes = counts
    order = [group for group in ("".join(fields[:cut]), "".join(fields[cut:])) if group]
    order.insert(classes_at, "classes")
    grid = np.arange(side * side * (5 * boxes + classes), dtype=np.float32).reshape(side**2, -1)
    groups = [
        grid[:, 5 * boxes :]
        if group == "classes"
        else grid[:, [5 * box + "xywhp".index(field) for box in range(boxes) for field in group]]
        for group in order
    ]
    raw = {
        "cells": np.hstack(groups),
        "planes": np.hstack(groups).T,
        "blocks": np.concatenate([group.ravel() for group in groups]),
    }[layout]
    encoding = Encoding("opencv", tuple(order), (2, 2), side=side, boxes=boxes, layout=layout)
    model = Canonical(Constant(torch.tensor(raw.reshape(1, -1))), encoding)
    np.testing.assert_array_equal(model(torch.zeros(1, 3, 2, 2)).reshape(grid.shape), grid)


@pytest.mark.parametrize("size", [(1280, 720), (300, 900), (100, 60)])
def test_a_letterboxed_model_finds_its_object_in_any_frame(tmp_path, size):
    spec = {**SPEC, "size": 448, "letterbox": 114}
    width, height = size
    box = [width // 2, height // 2, width * 9 // 10, height * 7 // 10]
    frame = np.zeros((height, width, 3), np.uint8)
    frame[box[1] : box[3], box[0] : box[2], 2] = 255
    with Detector(export_module(FindsTheRedCorner(), spec, tmp_path / "m.onnx")) as detector:
        np.testing.assert_allclose(detector(frame).boxes, [box], atol=1.5)


def test_the_input_recipe_is_in_the_graph_and_the_module_is_left_alone(tmp_path):
    torch.manual_seed(0)
    module = nn.Sequential(nn.Conv2d(3, 7, 17, 16, 8), nn.BatchNorm2d(7)).double()
    recipe = {"color": "bgr", "divide_by": 2, "mean": [10, 20, 30], "std": [50, 60, 70]}
    frame = np.random.default_rng(0).integers(256, size=(32, 32, 3), dtype=np.uint8)
    with Detector(export_module(module, {**SPEC, **recipe}, tmp_path / "m.onnx")) as detector:
        detector(frame)
        found = detector.last_grid()
    assert (module.training, module[0].weight.dtype) == (True, torch.float64)
    image = torch.tensor((frame / 2 - recipe["mean"]) / recipe["std"]).permute(2, 0, 1)[None]
    np.testing.assert_allclose(found, module.eval()(image).permute(0, 2, 3, 1).detach(), atol=1e-5)


@pytest.mark.parametrize(
    ("module", "change", "message"),
    [
        (nn.Conv2d(3, 7, 16, 16), {"layout": "cells"}, "layout `cells`"),
        (nn.Conv2d(3, 5, 16, 16), {}, r"5B\+C"),
        (nn.Conv2d(1, 7, 16, 16), {}, "fails on a 32x32 input"),
        (nn.MaxPool2d(16, return_indices=True), {}, "gives a tuple"),
        (nn.Flatten(), {}, "does not show S"),
        ({}, {}, "torch.nn.Module"),
    ],
)
def test_a_module_that_does_not_fit_its_spec(tmp_path, module, change, message):
    with pytest.raises(InputError, match=message):
        export_module(module, {**SPEC, **change}, tmp_path / "m.onnx")
    assert not list(tmp_path.iterdir())


def test_nothing_about_an_unknown_network_is_guessed(cli):
    spec = "--spec", EXAMPLES / "own_module.yaml"
    assert_refused(cli("export", SHAPES_CHECKPOINT, *OWN_MODULE), "divide_by", "order", "sizes")
    assert_refused(cli("export", SHAPES_CHECKPOINT, *OWN_MODULE, *spec), "body.0.weight")
    assert_refused(cli("export", SHAPES_CHECKPOINT, "--module", "a.py:B", *spec), "FILE.py:CLASS")


@pytest.mark.parametrize("first", [{"dilation": 2, "padding": 2}, {"groups": 3, "padding": 1}])
def test_any_first_convolution_builds_in_int8(cli, shapes_voc, first):
    torch.manual_seed(0)
    layers = nn.Conv2d(3, 12, 3, **first), nn.LeakyReLU(0.1), nn.MaxPool2d(8), nn.Conv2d(12, 7, 1)
    export_module(nn.Sequential(*layers), SPEC, "export/m.onnx", calib=shapes_voc)
    for images in ([], ["--calib", shapes_voc]):
        assert cli("build", "--int8", *images).status == 0
