"""Accuracy of the trained Fast YOLO on the shared test split."""

import numpy as np
import pytest
from PIL import Image

from tests.helpers import assert_int8_keeps_its_detections, build_as, shared_map
from tests.paths import shared
from yolo_edge import Detector, bench
from yolo_edge.export import export_checkpoint

DARKNET_MAP = 38.53


@pytest.fixture(scope="module")
def int8_results(calibrated_fast_yolo):
    """For the CPU and for TensorRT 10, against the float graph."""
    engines = [calibrated_fast_yolo.with_name(f"int8.{version}.onnx") for version in (None, 10)]
    for engine, version in zip(engines, (None, 10)):
        build_as(calibrated_fast_yolo, engine, "int8", graph_for=version)
    return bench(engines, data=shared("voc"), reference=calibrated_fast_yolo).models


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


def test_int8_keeps_its_detections(int8_results):
    for result in int8_results:
        assert result.reference.accuracy.all_point > DARKNET_MAP - 0.5
        assert_int8_keeps_its_detections(result.change.points, *result.agreement)


@pytest.mark.slow  # mAP moves by 0.35 between equally good plans, and processors differ in theirs
def test_int8_meets_its_target(int8_results):
    assert min(result.change.points for result in int8_results) >= -0.2
