"""Where users' own networks are cut, and that the parts still compute the whole."""

import tracemalloc

import numpy as np
import pytest
import torch
from torch import nn

from benchmarks.gpu_check.twins import run_head, run_stem
from tests.gpu_sim.tensorrt_runtime import open_graph
from yolo_edge.artifact.calibration import TargetCalibration
from yolo_edge.export import export_module
from yolo_edge.graph.layers import layers_of
from yolo_edge.graph.storage import load_graph, save_graph
from yolo_edge.media.scenes import make_scene
from yolo_edge.runtime.preprocess import float_input
from yolo_edge.targets.building import open_export
from yolo_edge.targets.tensorrt.split import Split
from yolo_edge.targets.tensorrt.target import TensorRtGraph

SPEC = {
    "size": [52, 36],
    "resize": "pillow",
    "divide_by": 255,
    "side": 2,
    "boxes": 1,
    "layout": "cells",
    "order": ["xywhp", "classes"],
    "sigmoid": [],
    "sizes": "image",
}
IMAGENET = {"mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]}
OUTPUTS = 2 * 2 * (5 + 3)


class Apply(nn.Module):
    def __init__(self, function, *modules):
        super().__init__()
        self.function, self.parts = function, nn.ModuleList(modules)

    def forward(self, values):
        return self.function(values, *self.parts)


def pooled(outputs, side=3, slope=0.1, **options):
    conv = nn.LazyConv2d(outputs, side, **{"padding": side // 2, **options})
    return [conv, nn.LeakyReLU(slope), nn.MaxPool2d(2)]


def dense(*between):
    return [nn.Flatten(), nn.LazyLinear(21), *between, nn.LazyLinear(OUTPUTS)]


def residual(values, conv):
    return values + conv(values)


def exported(folder, first, last, settings=None, **options):
    torch.manual_seed(0)
    network = nn.Sequential(*first, nn.LazyConv2d(32, 3, 2), nn.ReLU(), *last).eval()
    network(torch.zeros(1, 3, 36, 52))
    for weight in (weight for weight in network.parameters() if weight.ndim > 1):
        nn.init.kaiming_normal_(weight)  # so that the biases do not drown the input
    return export_module(network, {**SPEC, **(settings or {})}, folder / "m.onnx", **options)


def split_and_compare(export, precision="fp16", typed=False, overflowing=(), tolerance=0.01):
    """Returns the ends, having checked that they and the trunk give the export's grid."""
    source, trunk = open_export(export, precision, TensorRtGraph(10)), export.with_name("t.onnx")
    split = Split.of(source.graph, overflowing, with_stem=True)
    (stem, head), _ = split.lower(precision, source.calibration, typed, overflowing)
    save_graph(source.graph, trunk)
    image = float_input(make_scene(1, 400, 300).frame, source.record.spec)
    features = open_graph(trunk.read_bytes())[0](run_stem(stem, image) if stem else image)
    found = run_head(head, features) if head else features
    wanted = open_graph(export.read_bytes())[0](image).ravel()
    assert np.linalg.norm(found.ravel() - wanted) < tolerance * np.linalg.norm(wanted)
    return stem, head


STEMS = {
    "two layers": (lambda: [*pooled(16), *pooled(32)], 2),
    "odd widths": (lambda: [*pooled(12, padding=0), *pooled(20)], 2),
    "pooled before its ReLU": (lambda: [nn.LazyConv2d(16, 3), nn.MaxPool2d(2), nn.ReLU()], 1),
    "no bias": (lambda: pooled(16, bias=False), 1),
    "a second shape with no kernel": (lambda: [*pooled(24), *pooled(32)], 1),
    "a 1x1 second layer": (lambda: [*pooled(16), *pooled(32, 1)], 1),
    "a grouped second layer": (lambda: [*pooled(32), *pooled(32, groups=2)], 1),
    "a 5x5 first layer": (lambda: pooled(16, 5), 0),
    "dilation": (lambda: pooled(16, dilation=2), 0),
    "uneven padding": (lambda: pooled(16, padding=(0, 1)), 0),
    "uneven strides": (lambda: pooled(16, stride=(1, 2)), 0),
    "a falling activation": (lambda: pooled(16, slope=-0.5), 0),
    "a steep activation": (lambda: pooled(16, slope=2), 0),
    "a pool that rounds up": (lambda: [*pooled(16)[:2], nn.MaxPool2d(2, ceil_mode=True)], 1),
    "and has a row to spare": (
        lambda: [*pooled(16, stride=4)[:2], nn.MaxPool2d(2, ceil_mode=True)],
        0,
    ),
    "an overlapping pool": (lambda: [*pooled(16)[:2], nn.MaxPool2d(2, 1)], 0),
    "a squared input": (lambda: [Apply(lambda x: x * x), *pooled(16)], 0),
    "its own normalising": (lambda: [Apply(lambda x: (x / 0.5 + 0.3) * -2 - 1), *pooled(16)], 1),
}
HEADS = {
    "leaky": (lambda: dense(nn.LeakyReLU(0.2)), 2),
    "no activation": (dense, 2),
    "no bias": (lambda: [nn.Flatten(), nn.LazyLinear(OUTPUTS, bias=False)], 1),
    "a final ReLU": (lambda: [*dense(), nn.ReLU()], 2),
    "a final sigmoid": (lambda: [*dense(), nn.Sigmoid()], 2),
    "after a global pool": (lambda: [Apply(lambda x: x.mean((2, 3))), *dense()], 2),
    "channels last": (lambda: [Apply(lambda x: x.permute(0, 2, 3, 1)), *dense()], 2),
    "a hidden tanh": (lambda: dense(nn.Tanh()), 1),
    "a hidden sigmoid": (lambda: dense(nn.Sigmoid()), 1),
    "a hidden residual": (lambda: dense(Apply(residual, nn.Linear(21, 21))), 1),
    "two branches": (
        lambda: [
            nn.Flatten(),
            Apply(
                lambda x, a, b: torch.cat([a(x).sigmoid(), b(x).softmax(1)], 1),
                *(nn.LazyLinear(OUTPUTS // 2) for _ in "ab"),
            ),
        ],
        2,
    ),
    "halves swapped": (lambda: dense(Apply(lambda x: torch.cat(x.split(11, 1)[::-1], 1))), 2),
    "a softmax down the cells": (
        lambda: [*dense(), Apply(lambda x: x.reshape(1, 4, 8).softmax(1).flatten(1))],
        2,
    ),
    "a final tanh": (lambda: [*dense(), nn.Tanh()], 0),
    "a gain before the sigmoid": (lambda: [*dense(), Apply(lambda x: (x * 3).sigmoid())], 0),
    "two sigmoids": (lambda: [*dense(), nn.Sigmoid(), nn.Sigmoid()], 0),
}


@pytest.mark.parametrize("name", STEMS)
def test_a_stem(name, tmp_path):
    make, layers = STEMS[name]
    stem, _ = split_and_compare(exported(tmp_path, make(), dense()))
    assert (len(stem.layers) if stem else 0) == layers


@pytest.mark.parametrize("name", HEADS)
def test_a_head(name, tmp_path):
    make, layers = HEADS[name]
    _, head = split_and_compare(exported(tmp_path, pooled(16), make()))
    assert (len(head.layers) if head else 0) == layers


@pytest.mark.parametrize(
    "settings",
    [
        {
            "color": "bgr",
            **IMAGENET,
            "sigmoid": ["xy", "p", "classes"],
            "softmax": True,
            "sizes": "root",
        },
        {"color": "bgr", "divide_by": 1, "mean": [104, 117, 123], "clamp": True},
        {"centres": "image", "sizes": "cell", "layout": "planes"},
    ],
)
def test_each_recipe_and_encoding(settings, tmp_path):
    assert all(split_and_compare(exported(tmp_path, pooled(16), dense(), settings)))


@pytest.mark.parametrize("typed", [False, True])
@pytest.mark.parametrize(
    ("after", "layout"),
    [
        (list, "CHW32"),
        (lambda: [Apply(residual, nn.Conv2d(32, 32, 3, padding=1))], "CHW32"),
        (lambda: [Apply(lambda x, conv: x.tanh() + conv(x), nn.Conv2d(32, 32, 1))], "HWC8"),
    ],
)
def test_the_trunks_input_is_int8_only_if_all_that_reads_it_is(
    shapes_voc, tmp_path, after, layout, typed
):
    export = exported(tmp_path, [*pooled(32), *after()], dense(), calib=shapes_voc)
    stem, head = split_and_compare(export, "int8", typed, tolerance=0.05)
    assert (stem.trunk_format, head.layers[0].weight.dtype) == (layout, np.int8)


def test_the_stem_ends_before_a_layer_that_overflows(tmp_path):
    export = exported(tmp_path, [*pooled(16), *pooled(32)], dense())
    stem, _ = split_and_compare(export, typed=True, overflowing=["maxpool2", "conv3"])
    assert len(stem.layers) == 1


@pytest.mark.parametrize(("precision", "share"), [("int8", 0.25), ("fp16", 0.5)])
def test_the_heads_float_weights_are_never_copied(tmp_path, precision, share):
    last = [nn.Flatten(), nn.LazyLinear(8000), nn.LazyLinear(OUTPUTS)]
    export = exported(tmp_path, pooled(16), last)
    tracemalloc.start()
    try:
        graph = load_graph(export)
        means = {x.input: np.ones(x.weight.shape[1], np.float32) for x in layers_of(graph)}
        calibration = TargetCalibration(means=means) if precision == "int8" else None
        Split.of(graph, (), with_stem=True).lower(precision, calibration, False, ())
        held, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    size = export.stat().st_size
    assert size < peak < (1.2 + share) * size
    assert held < 0.05 * size
