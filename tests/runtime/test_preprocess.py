import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from benchmarks.gpu_check.cases import make_spec, random_frame
from tests.paths import shared
from yolo_edge.runtime.frames import COLOR_ORDERS, MAX_FRAME_SIDE
from yolo_edge.runtime.preprocess import float_input
from yolo_edge.runtime.resize import WEIGHT_BITS, largest_table_bytes, tap_table
from yolo_edge.spec import MAX_INPUT_SIDE, RESIZE_RULES

RGB = COLOR_ORDERS["rgb"]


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
