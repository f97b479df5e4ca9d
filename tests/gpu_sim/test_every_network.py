"""All 22 conformance networks, narrowed, split and whole, through each version's rules."""

from itertools import product

import pytest
import torch
from torch import nn

from tests.checkpoints.narrowed import SEEDED_TOLERANCES, WIDEST_FP16_SUM, write_narrowed_case
from tests.export.test_own_module import SPEC
from tests.gpu_sim import builder_rules, parser_rules
from tests.helpers import CASES, build_as
from yolo_edge import Detector
from yolo_edge.artifact.engine_file import read_engine
from yolo_edge.export import export_checkpoint, export_module
from yolo_edge.media.image_lists import list_images
from yolo_edge.media.scenes import make_textured_frame
from yolo_edge.targets import check
from yolo_edge.targets.tensorrt import layers

# Each version that is built for, with those that are given the same graph and flags.
SAME_FORM = {"8.5.2.2": [(8, 6), (10, 3)], "11.4.0": []}
# A frame of the input's own size is not resized, which leaves the arithmetic alone to differ.
FP16_TOLERANCE = 0.01
# The layers in each network's stem, and in its head. A local layer counts as three.
STAGES = {
    "abeardear-resnet50": (0, 0),
    "abeardear-vgg": (0, 2),
    "aladdin": (1, 2),
    "darknet-2015-yolo": (1, 2),
    "darknet-2015-yolo-small": (1, 3),
    "darknet-2015-yolo-tiny": (2, 3),
    "darknet-custom": (2, 5),
    "darknet-yolov1-num2": (1, 4),
    "darknet-yolov1-num3": (1, 4),
    "darknet-yolov1-tiny": (2, 1),
    "explainingai-conv": (0, 0),
    "explainingai-fc": (0, 2),
    "jeffersonqin-resnet18": (0, 2),
    "libreyolo-b": (1, 4),
    "libreyolo-t": (2, 1),
    "motokimura": (1, 2),
    "pjh5672-resnet18": (0, 0),
    "tanjeffreyz-plain": (1, 2),
    "tanjeffreyz-resnet50": (0, 2),
    "zjykzj-fastyolov1": (2, 0),
    "zjykzj-fastyolov1_s14": (2, 0),
    "zjykzj-yolov1": (1, 0),
}
ONE_FRAME = {
    "cuCtxPushCurrent_v2": 1,
    "cuGraphLaunch": 1,
    "cuStreamQuery": 2,
    "cuCtxPopCurrent_v2": 1,
}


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
def test_a_conformance_network(name, use_tensorrt, driver, shapes_voc, tmp_path, monkeypatch):
    monkeypatch.setattr(layers, "WIDEST_FP16_SUM", WIDEST_FP16_SUM)
    monkeypatch.setattr(check, "TOLERANCES", SEEDED_TOLERANCES)
    checkpoint, hints = write_narrowed_case(name, tmp_path)
    export, listing = tmp_path / "export.onnx", tmp_path / "few.txt"
    listing.write_text("\n".join(map(str, list_images(shapes_voc)[:2])))
    export_checkpoint(checkpoint, export, **hints, calib=listing)
    assert_each_version_takes(export, STAGES[name], use_tensorrt, driver)


def test_a_users_own_network(use_tensorrt, driver, shapes_voc, tmp_path):
    torch.manual_seed(0)
    export = export_module(OtherOperators(), SPEC, tmp_path / "export.onnx", calib=shapes_voc)
    assert_each_version_takes(export, (0, 0), use_tensorrt, driver)


def assert_each_version_takes(export, stages, use_tensorrt, driver):
    engine, wholes = export.with_suffix(".engine"), [True, False][: 1 + any(stages)]
    with Detector(export) as reference:
        frame = make_textured_frame(7, reference.record.spec.width, reference.record.spec.height)
        reference(frame)
        wanted = reference.last_grid()
    for version, precision, whole in product(SAME_FORM, ("fp16", "int8"), wholes):
        script = use_tensorrt(version)
        build_as(export, engine, precision, backend="tensorrt", whole=whole and any(stages))
        (build,) = script.builds
        nodes = build.model.graph.node
        operators = {node.op_type for node in nodes}
        assert ("QuantizeLinear" in operators) == (precision == "int8")
        assert not build.half_pinned
        for conv in (node for node in nodes if node.op_type == "Conv"):
            assert "kernel_shape" in [attribute.name for attribute in conv.attribute]
        for other in SAME_FORM[version]:
            assert parser_rules.refusals(build.model, other) == []
            assert builder_rules.refusal(build.model.graph, build.flags, other) is None
        with engine.open("rb") as file:
            found = tuple(len(end.layers) if end else 0 for end in read_engine(file)[1])
        assert found == ((0, 0) if whole else stages)
        error = check.grid_error(grid_in_one_launch(engine, frame, driver), wanted)
        assert error < (FP16_TOLERANCE if precision == "fp16" else SEEDED_TOLERANCES["int8"])
        if whole:
            whole_error = error
        elif precision == "int8":  # its cost varies widely here, but splitting must not add to it
            assert error < 1.25 * whole_error


def grid_in_one_launch(engine, frame, driver):
    with Detector(engine) as detector:
        detector(frame), driver.reset(), detector(frame)
        assert {name: n for name, n in driver.calls().items() if name[:2] == "cu"} == ONE_FRAME
        return detector.last_grid()
