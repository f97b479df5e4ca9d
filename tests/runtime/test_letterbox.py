from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.gpu_check.cases import LETTERBOXES, make_spec, random_frame
from yolo_edge.artifact.record import Record
from yolo_edge.runtime.decode import Thresholds, decode
from yolo_edge.runtime.frames import COLOR_ORDERS, MAX_FRAME_SIDE
from yolo_edge.runtime.preprocess import float_input
from yolo_edge.runtime.resize import place_frame
from yolo_edge.spec import Letterbox

RGB = COLOR_ORDERS["rgb"]
SIDES = st.integers(1, MAX_FRAME_SIDE)


@pytest.mark.parametrize(
    ("size", "upscale", "inner", "borders"),
    [
        ((1280, 720), True, (448, 252), (98, 98, 0, 0)),
        ((333, 500), True, (298, 448), (0, 0, 75, 75)),
        ((224, 101), True, (448, 202), (123, 123, 0, 0)),
        ((224, 101), False, (224, 101), (173, 174, 112, 112)),
    ],
)
def test_the_input_is_opencvs_resize_and_border(size, upscale, inner, borders):
    frame, spec = random_frame(0, *size), make_spec(letterbox=Letterbox(114, upscale))
    resized = cv2.resize(frame, inner)
    wanted = cv2.copyMakeBorder(resized, *borders, cv2.BORDER_CONSTANT, value=(114,) * 3)
    floats = float_input(frame, spec, RGB)[0].transpose(1, 2, 0)
    np.testing.assert_allclose(floats, wanted / 255, atol=1e-6)


@given(st.integers(200, 900), st.integers(200, 900), st.sampled_from(LETTERBOXES))
def test_a_box_found_in_the_input_maps_back_to_its_object(width, height, letterbox):
    spec = make_spec(1, 1, 1, letterbox=letterbox)
    box = np.array([width // 5, height // 2, width // 2, height])
    frame = np.zeros((height, width, 3), np.uint8)
    frame[box[1] : box[3], box[0] : box[2]] = 255
    x, y, w, h = cv2.boundingRect(np.uint8(float_input(frame, spec)[0, 0] > 0.5))
    grid = np.float32([x + w / 2, y + h / 2, w, h, 448, 448]).reshape(spec.grid_shape) / 448
    found = decode(grid, spec, Thresholds(0.5, 1, 1), width, height)
    np.testing.assert_allclose(found.boxes[0], box, atol=1.1)


@given(SIDES, SIDES, st.integers(2, 999), st.integers(2, 999), st.sampled_from(LETTERBOXES))
def test_any_frame_lands_inside_the_input(width, height, input_width, input_height, letterbox):
    spec = replace(make_spec(letterbox=letterbox), width=input_width, height=input_height)
    at = place_frame(spec, width, height)
    assert 0 <= at.left < at.left + at.width <= spec.width
    assert 0 <= at.top < at.top + at.height <= spec.height


@pytest.mark.parametrize("letterbox", LETTERBOXES)
def test_the_record_keeps_it(letterbox):
    record = Record(make_spec(letterbox=letterbox), "ab")
    assert Record.from_json(record.to_json(), Path("a")) == record
