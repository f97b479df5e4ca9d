from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from benchmarks.gpu_check.cases import make_spec, random_frame
from tests.paths import shared
from yolo_edge.runtime.backend import Resources
from yolo_edge.runtime.cpu.matmul_resize import MatmulResize
from yolo_edge.runtime.cpu.pillow_resize import PillowResize
from yolo_edge.runtime.frames import COLOR_ORDERS, MAX_FRAME_SIDE
from yolo_edge.runtime.preprocess import byte_input, float_input, resize_bytes
from yolo_edge.runtime.resize import WEIGHT_BITS, largest_table_bytes, tap_table
from yolo_edge.spec import MAX_INPUT_SIDE, RESIZE_RULES

RGB = COLOR_ORDERS["rgb"]
MATMUL = MatmulResize(Resources())


@pytest.mark.parametrize("size", [16, 64])
def test_darknets_rule_gives_darknets_result(size):
    with np.load(shared("checkpoints/resize.npz")) as stored:
        found = float_input(stored["image"], make_spec(size=size, resize="darknet"), RGB)
        np.testing.assert_allclose(found[0], stored[f"resized_{size}"], atol=1e-5)


def test_the_other_rules_give_their_librarys_result():
    frame = random_frame(0, 1280, 720)
    pillow = Image.fromarray(frame).resize((448, 448), Image.Resampling.BILINEAR)
    for rule, wanted in (("pillow", pillow), ("opencv", cv2.resize(frame, (448, 448)))):
        found = float_input(frame[..., ::-1], make_spec(resize=rule))
        np.testing.assert_allclose(found[0].transpose(1, 2, 0), np.divide(wanted, 255), atol=1e-6)


@pytest.mark.parametrize("rule", RESIZE_RULES)
def test_bytes_and_floats_are_the_same_picture(rule):
    frame, spec = cv2.blur(random_frame(0, 640, 480), (5, 5)), make_spec(resize=rule)
    floats = 255 * float_input(frame, spec, RGB).transpose(0, 2, 3, 1)
    np.testing.assert_allclose(byte_input(frame, spec, RGB, resize_bytes)[..., :3], floats, atol=1)


@given(
    st.sampled_from(RESIZE_RULES), st.integers(1, MAX_FRAME_SIDE), st.integers(1, MAX_INPUT_SIDE)
)
def test_tap_tables_are_as_the_kernel_assumes(rule, source, target):
    table = tap_table(rule, source, target)
    first, last, weights = table[:, 0], table[:, 1], table[:, 2:]
    assert ((first >= 0) & (first <= last) & (last < source)).all()
    assert (np.diff(table[:, :2], axis=0) >= 0).all()
    assert (weights >= 0).all()
    assert np.abs(weights.sum(axis=1) - 2**WEIGHT_BITS).max() <= weights.shape[1] / 2
    assert table.nbytes <= largest_table_bytes(source, target)


@given(
    st.integers(1, 700),
    st.integers(1, 700),
    st.integers(2, 130),
    st.sampled_from(list(COLOR_ORDERS)),
)
def test_the_matmul_resize_is_pillows(width, height, size, color):
    order, spec = COLOR_ORDERS[color], make_spec(size=size, resize="pillow")
    frame = random_frame(size, width, height, color)
    floats = 255 * float_input(frame, spec, order).transpose(0, 2, 3, 1)
    errors = byte_input(frame, spec, order, MATMUL)[..., :3] - np.rint(floats)
    assert np.abs(errors).max() <= 2
    assert abs(errors.mean()) < 0.05 + 2 / size


def test_a_small_frame_is_rounded_in_pillows_order():
    spec, frame = make_spec(resize="pillow"), random_frame(0, 640, 480)
    ours, pillows = (byte_input(frame, spec, RGB, x)[..., :3] for x in (MATMUL, resize_bytes))
    assert (ours == pillows).mean() > 0.8  # 0.74 in the other order


@pytest.mark.parametrize("color", COLOR_ORDERS)
def test_pillow_on_several_threads_is_pillow(color):
    order, spec, resize = COLOR_ORDERS[color], make_spec(resize="pillow"), PillowResize(3)
    frame = random_frame(0, 1300, 702, color)
    rgb = byte_input(frame, replace(spec, width=1300, height=702), order, resize_bytes)[0, ..., :3]
    wanted = Image.fromarray(rgb).resize((448, 702), 2).resize((448, 448), 2)
    found = float_input(frame, spec, order, resize)
    resize.stop()
    np.testing.assert_array_equal(np.rint(255 * found[0]).transpose(1, 2, 0), wanted)
