"""NVIDIA's real parser and builder (TensorRT for RTX, which needs no GPU) through our builder."""

import re

import pytest

from tests.checkpoints.narrowed import SEEDED_TOLERANCES, write_narrowed_case
from tests.helpers import CASES, build_as, every_case, write_case
from tests.paths import unavailable
from tests.targets.rules import quantized_activations
from yolo_edge.errors import BuildError
from yolo_edge.export import export_checkpoint
from yolo_edge.graph.storage import save_graph
from yolo_edge.media.image_lists import list_images
from yolo_edge.targets import check
from yolo_edge.targets.building import open_export
from yolo_edge.targets.tensorrt.builder import build_plan
from yolo_edge.targets.tensorrt.split import Split
from yolo_edge.targets.tensorrt.target import TensorRtGraph

# These plans carry the text of each kernel, to compile on loading: 8 MB for a ResNet-50.
KERNEL_SOURCE = re.compile(rb"[\t\n -~]{1024,}")


@pytest.fixture
def rtx():
    try:
        import tensorrt_rtx
    except ImportError:
        unavailable("tensorrt-rtx is not installed")
    return tensorrt_rtx


@pytest.fixture
def plan_megabytes(rtx, tmp_path):
    def build(export, precision, version, without_source=False):
        graph = tmp_path / "graph.onnx"
        if export is not None:
            build_as(export, graph, precision, graph_for=version)
        plan = build_plan(rtx, graph, precision, (), 8 << 30, tmp_path / "cache")
        source = sum(map(len, KERNEL_SOURCE.findall(plan))) if without_source else 0
        return (len(plan) - source) / 1e6

    return build


def test_fast_yolo_for_11(calibrated_fast_yolo, plan_megabytes, tmp_path):
    assert 50 < plan_megabytes(calibrated_fast_yolo, "fp16", 11) < 60
    assert 25 < plan_megabytes(calibrated_fast_yolo, "int8", 11) < 33
    assert quantized_activations(tmp_path / "graph.onnx", 11) >= 6


def test_fast_yolo_for_8(calibrated_fast_yolo, plan_megabytes, tmp_path):
    assert 25 < plan_megabytes(calibrated_fast_yolo, "int8", 8) < 33
    assert quantized_activations(tmp_path / "graph.onnx", 8) >= 6


QUICK = (
    "darknet-custom",
    "darknet-2015-yolo-tiny",  # has the 50,176-wide product
    "pjh5672-resnet18",
    "zjykzj-fastyolov1",
)


@pytest.mark.parametrize("name", every_case(QUICK))
def test_other_networks(name, plan_megabytes, shapes_voc, tmp_path):
    checkpoint, hints = write_case(name, tmp_path)
    export = tmp_path / "export.onnx"
    listing = tmp_path / "few.txt"
    listing.write_text("\n".join(map(str, list_images(shapes_voc)[:4])))
    export_checkpoint(checkpoint, export, **hints, calib=listing)
    build_as(export, tmp_path / "graph.onnx", "int8")  # for the CPU
    float_megabytes = export.stat().st_size / 1e6
    for precision, share in (("int8", 0.27), ("fp16", 0.52)):
        weights = plan_megabytes(export, precision, 11, without_source=True)
        assert 0.9 * share * float_megabytes - 1 < weights < share * float_megabytes + 1
    for path in (checkpoint, export, tmp_path / "graph.onnx"):
        path.unlink()


@pytest.mark.parametrize("name", CASES)
def test_each_trunk(name, rtx, shapes_voc, tmp_path, monkeypatch):
    monkeypatch.setattr(check, "TOLERANCES", SEEDED_TOLERANCES)
    checkpoint, hints = write_narrowed_case(name, tmp_path)
    export, trunk, listing = tmp_path / "export.onnx", tmp_path / "trunk.onnx", tmp_path / "few.txt"
    listing.write_text("\n".join(map(str, list_images(shapes_voc)[:2])))
    export_checkpoint(checkpoint, export, **hints, calib=listing)
    for precision in ("fp16", "int8"):
        source = open_export(export, precision, TensorRtGraph(11))
        split = Split.of(source.graph, source.overflowing, with_stem=True)
        (stem, _), _ = split.lower(precision, source.calibration, True, source.overflowing)
        save_graph(source.graph, trunk)
        layout = stem and stem.trunk_format
        plan = build_plan(rtx, trunk, precision, (), 8 << 30, tmp_path / "cache", layout)
        assert len(plan) > sum(layer.size for layer in source.graph.large_weights().values())


def test_the_parsers_own_words_reach_the_user(plan_megabytes, tmp_path):
    (tmp_path / "graph.onnx").write_bytes(b"not a graph")
    with pytest.raises(BuildError, match=r"refused the graph: .*(parse|deserialize)"):
        plan_megabytes(None, "fp16", 11)
