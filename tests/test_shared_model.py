"""Accuracy of the trained Fast YOLO on the shared test split."""

import pytest

from tests.helpers import shared_map
from yolo_edge.engines.build import BuildRequest, build_engine
from yolo_edge.export.pipeline import export_checkpoint

DARKNET_MAP = 38.53


@pytest.fixture(scope="module")
def float_map(fast_yolo):
    return shared_map(fast_yolo / "ckpt.onnx")


def test_the_darknet_file_scores_as_in_darknet(fast_yolo, tmp_path):
    export_checkpoint(fast_yolo / "fast-yolo-voc.weights", tmp_path / "darknet.onnx")
    assert shared_map(tmp_path / "darknet.onnx") == pytest.approx(DARKNET_MAP, abs=0.2)


@pytest.mark.parametrize("graph_for", [None, 8])
def test_int8_keeps_its_accuracy(fast_yolo, float_map, tmp_path, graph_for):
    engine = tmp_path / "int8.onnx"
    build_engine(BuildRequest(fast_yolo / "ckpt.onnx", engine, "int8", graph_for=graph_for))
    assert float_map > DARKNET_MAP - 0.5
    assert float_map - shared_map(engine) < 1.5
