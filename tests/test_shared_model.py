"""Accuracy of the trained Fast YOLO on the shared test split."""

import numpy as np
import pytest
from PIL import Image

from tests.helpers import shared_map
from tests.paths import shared
from yolo_edge import Detector
from yolo_edge.engines.build import BuildRequest, build_engine
from yolo_edge.export.pipeline import export_checkpoint

DARKNET_MAP = 38.53


@pytest.fixture(scope="module")
def float_map(fast_yolo):
    return shared_map(fast_yolo / "ckpt.onnx")


def test_the_darknet_file_scores_as_in_darknet(fast_yolo, tmp_path):
    export_checkpoint(fast_yolo / "fast-yolo-voc.weights", tmp_path / "darknet.onnx")
    assert shared_map(tmp_path / "darknet.onnx") == pytest.approx(DARKNET_MAP, abs=0.2)


def test_large_frames_score_as_after_pillows_resize(fast_yolo):
    with Detector(fast_yolo / "ckpt.onnx") as detector:
        for path in sorted(shared("voc/JPEGImages").iterdir())[:5]:
            with Image.open(path) as photograph:
                frame = photograph.resize((1280, 720))
            resized = frame.resize((448, 448), Image.Resampling.BILINEAR)
            found, wanted = (detector(np.asarray(f), color="rgb").scores for f in (frame, resized))
            np.testing.assert_allclose(found, wanted, atol=0.01)


@pytest.mark.parametrize("graph_for", [None, 10])
def test_int8_keeps_its_accuracy(fast_yolo, float_map, tmp_path, graph_for):
    engine = tmp_path / "int8.onnx"
    build_engine(BuildRequest(fast_yolo / "ckpt.onnx", engine, "int8", graph_for=graph_for))
    assert float_map > DARKNET_MAP - 0.5
    assert float_map - shared_map(engine) <= 0.2
