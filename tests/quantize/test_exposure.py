import numpy as np
import pytest
from PIL import Image

from benchmarks.gpu_check.cases import DEMO_EXPORT
from tests.helpers import build_as
from yolo_edge import Detector
from yolo_edge.errors import BuildError
from yolo_edge.media.scenes import make_scene
from yolo_edge.metrics.agreement import compare
from yolo_edge.quantize import calibrate

DAYLIGHT = [make_scene(seed, 400, 300).frame for seed in range(900, 940)]


def with_a_lamp(frame):
    frame = frame * 0.25
    frame[:40, :60] = 255
    return frame


def calibrated_on(folder, change, count=12):
    for seed in range(count):
        frame = change(make_scene(seed, 400, 300).frame).astype(np.uint8)
        Image.fromarray(frame).save(folder / f"{seed}.png")
    return build_as(DEMO_EXPORT, folder / "m.onnx", "int8", calib=folder)


@pytest.mark.parametrize("change", [lambda f: f * 0.25, lambda f: f * 0.25 + 150, with_a_lamp])
def test_dim_images_give_an_engine_that_works_in_daylight(tmp_path, change):
    with Detector(calibrated_on(tmp_path, change)) as engine, Detector(DEMO_EXPORT) as export:
        agreement = compare(*(list(map(model, DAYLIGHT)) for model in (engine, export)))
    assert agreement.matched > 0.93 * agreement.compared
    assert abs(agreement.score_shift) < 0.02


def test_the_check_sees_daylight_too(tmp_path, monkeypatch):
    monkeypatch.setattr(calibrate, "DIM_SHARE", 2)  # so the ranges are for dusk alone
    monkeypatch.setattr("yolo_edge.targets.check.TOLERANCES", {"int8": 10})
    with pytest.raises(BuildError, match="lost this model's detections"):
        calibrated_on(tmp_path, lambda frame: frame * 0.04, count=11)


def test_too_few_detections_are_not_called_a_match(tmp_path):
    said = " ".join(calibrated_on(tmp_path, lambda frame: frame, count=2).notes)
    assert ("too few to judge" in said, "matched" in said) == (True, False)
