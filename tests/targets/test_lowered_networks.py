"""INT8 and FP16 for the shapes of network that the demo model lacks."""

import numpy as np
import onnx
import pytest
import torch
from onnx.reference import ReferenceEvaluator
from torch import nn

from tests.checkpoints.forks import NarrowPjh, seeded
from tests.export.test_own_module import SPEC
from tests.helpers import build_as
from tests.targets.rules import operators_run, quantized_activations
from yolo_edge.artifact.metadata import OVERFLOW_KEY
from yolo_edge.errors import BuildError
from yolo_edge.export import export_checkpoint, export_module
from yolo_edge.export.local_layers import TrimmedLocal
from yolo_edge.graph.storage import load_graph, save_graph
from yolo_edge.models.architecture import Local
from yolo_edge.models.layers import build_layer

IMAGENET = {"mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]}


def build(export, precision, graph_for=None):
    path = export.with_name("engine.onnx")
    return path, build_as(export, path, precision, graph_for=graph_for)


def test_residual_sums_stay_in_int8(shapes_voc, tmp_path):
    torch.save(seeded(NarrowPjh).state_dict(), tmp_path / "m.pt")
    export_checkpoint(tmp_path / "m.pt", tmp_path / "m.onnx", calib=shapes_voc)
    operators = operators_run(build(tmp_path / "m.onnx", "int8")[0])
    assert (operators["QLinearAdd"], operators["Add"], operators["Sub"]) == (5, 0, 0)
    for version in (8, 11):
        path, _ = build(tmp_path / "m.onnx", "int8", version)
        assert quantized_activations(path, version) >= 14
        graph = load_graph(path)
        for add in (node for node in graph.nodes if node.op_type == "Add"):
            assert "DequantizeLinear" in [graph.producer(name).op_type for name in add.input]


@pytest.mark.parametrize(
    ("outputs", "size", "stride", "padding", "pool", "settings"),
    [
        (16, 3, 1, 1, True, {}),
        (16, 3, 1, 1, True, {**IMAGENET, "color": "bgr"}),
        (8, 4, 3, 0, False, IMAGENET),
        (32, 5, 1, 2, True, {"size": [36, 34]}),
        (64, 7, 2, 3, True, IMAGENET),
        (64, 3, 1, 1, False, {"size": 31}),
        (16, 2, 4, 0, True, {"size": 35}),
        (16, 3, 1, 1, True, {"mean": [-1, 0, 2]}),  # no colour becomes zero
    ],
)
def test_first_layers(outputs, size, stride, padding, pool, settings, shapes_voc, tmp_path):
    torch.manual_seed(0)
    first = nn.Conv2d(3, outputs, size, stride, padding), nn.LeakyReLU(0.1)
    pools = [nn.MaxPool2d(2)] * pool
    features = nn.Sequential(*first, *pools)(
        torch.zeros(1, 3, *np.resize(settings.get("size", 32), 2)[::-1])
    )
    last = nn.Conv2d(outputs, 6, (features.shape[2] - 1, features.shape[3] - 1))
    module = nn.Sequential(*first, *pools, last)
    export = export_module(module, {**SPEC, **settings}, tmp_path / "m.onnx", calib=shapes_voc)
    assert build(export, "int8")[1].probe_error < 0.1


@pytest.mark.parametrize(("size", "stride", "padding"), [(3, 1, 1), (3, 2, 1), (2, 1, 0)])
def test_a_local_layer_drops_only_the_weights_that_meet_padding(size, stride, padding):
    torch.manual_seed(0)
    whole, _ = build_layer(Local(4, size, stride, padding), (5, 7, 6))
    features = torch.rand(1, 5, 7, 6) + 1
    whole(features).sum().backward()
    trimmed = TrimmedLocal(whole)
    torch.testing.assert_close(trimmed(features), whole(features))
    kept = sum(conv.weight.numel() for conv in trimmed.convolutions)
    assert kept == whole.conv.weight.grad.count_nonzero()


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_values_that_overflow_fp16_stay_in_fp32(shapes_voc, tmp_path):
    torch.manual_seed(0)
    layers = [nn.Conv2d(3, 32, 3), nn.Conv2d(32, 32, 3), nn.Conv2d(32, 32, 3), nn.Conv2d(32, 6, 3)]
    with torch.no_grad():
        layers[1].weight *= 3e4
        layers[2].weight /= 3e6
    module = nn.Sequential(*(part for layer in layers for part in (layer, nn.LeakyReLU(0.1))))
    spec = {**SPEC, "size": 10, "divide_by": 1}
    export = export_module(module[:-1], spec, tmp_path / "m.onnx", calib=shapes_voc)

    def is_finite_in_real_fp16():
        try:
            model = onnx.load(build(export, "fp16", 11)[0])
        except BuildError:
            return False
        (grid,) = ReferenceEvaluator(model).run(None, {"image": np.ones((1, 3, 10, 10), "f")})
        return np.isfinite(grid).all()

    assert is_finite_in_real_fp16()
    for precision in ("fp16", "int8"):
        pins = build(export, precision, 10)[1].trtexec_command[-1]
        assert "conv2:fp32,conv3:fp32" in pins
        assert "conv1" not in pins
    assert quantized_activations(build(export, "int8", 11)[0], 11) == 1
    graph = load_graph(export)
    del graph.metadata[OVERFLOW_KEY]
    save_graph(graph, export)
    assert not is_finite_in_real_fp16()
