"""All 22 conformance networks, narrowed, through the builder and each version's rules."""

import pytest
import torch
from torch import nn

from tests.checkpoints.narrowed import WIDEST_FP16_SUM, write_narrowed_case
from tests.export.test_own_module import SPEC
from tests.gpu_sim import builder_rules, parser_rules
from tests.helpers import CASES, build_as
from yolo_edge.export import export_checkpoint, export_module
from yolo_edge.media.images import list_images
from yolo_edge.targets import check
from yolo_edge.targets.tensorrt import layers

# Each version that is built for, with those that are given the same graph and flags.
SAME_FORM = {"8.5.2.2": [(8, 6), (10, 3)], "11.4.0": []}
# Narrow, seeded layers amplify rounding: the resize kernel's one grey level becomes 5%, and INT8
# 39%. An engine that ignored its input would still fail, as its error is about 100%.
SEEDED_TOLERANCES = {"fp16": 0.1, "int8": 0.6}


class OtherOperators(nn.Module):
    """What users' own networks often have, and no known project's does."""

    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Conv2d(3, 64, 3, 2, 1), nn.Conv2d(64, 32, 3, 2, 1)
        self.between = nn.Sequential(nn.PReLU(64), nn.BatchNorm2d(64), nn.AvgPool2d(2))
        self.weight, self.bias = nn.Parameter(torch.randn(2048, 24)), nn.Parameter(torch.ones(24))

    def forward(self, image):
        left, right = self.between(self.first(image)).split(32, 1)
        features = torch.cat([left.tanh(), right * left.mean((2, 3), keepdim=True)], 1)
        features = self.second(nn.functional.interpolate(features, scale_factor=2))
        return torch.addmm(self.bias, features.flatten(1), self.weight).reshape(1, 6, 2, 2)


@pytest.mark.parametrize("name", CASES)
def test_a_conformance_network(name, use_tensorrt, shapes_voc, tmp_path, monkeypatch):
    monkeypatch.setattr(layers, "WIDEST_FP16_SUM", WIDEST_FP16_SUM)
    monkeypatch.setattr(check, "TOLERANCES", SEEDED_TOLERANCES)
    checkpoint, hints = write_narrowed_case(name, tmp_path)
    export, listing = tmp_path / "export.onnx", tmp_path / "few.txt"
    listing.write_text("\n".join(map(str, list_images(shapes_voc)[:2])))
    export_checkpoint(checkpoint, export, **hints, calib=listing)
    assert_each_version_takes(export, use_tensorrt)


def test_a_users_own_network(use_tensorrt, shapes_voc, tmp_path):
    torch.manual_seed(0)
    export = export_module(OtherOperators(), SPEC, tmp_path / "export.onnx", calib=shapes_voc)
    assert_each_version_takes(export, use_tensorrt)


def assert_each_version_takes(export, use_tensorrt):
    for version, others in SAME_FORM.items():
        script = use_tensorrt(version)
        for precision in ("fp16", "int8"):
            build_as(export, export.with_suffix(".engine"), precision, backend="tensorrt")
            build = script.builds[-1]
            nodes = build.model.graph.node
            operators = {node.op_type for node in nodes}
            assert ("QuantizeLinear" in operators) == (precision == "int8")
            assert not build.half_pinned
            for conv in (node for node in nodes if node.op_type == "Conv"):
                assert "kernel_shape" in [attribute.name for attribute in conv.attribute]
            for other in others:
                assert parser_rules.refusals(build.model, other) == []
                assert builder_rules.refusal(build.model.graph, build.flags, other) is None
