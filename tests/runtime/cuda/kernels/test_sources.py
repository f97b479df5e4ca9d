"""The .cu sources against their numpy twins and Darknet's own results."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.gpu_check import cases
from benchmarks.gpu_check.correctness import MOST_GREY_LEVELS
from tests.gpu_sim.compile import build_runner
from tests.helpers import assert_keeps, assert_same, darknet_nms_cases
from tests.paths import shared
from tests.runtime.cuda.kernels.on_cpu import run_decode, run_preprocess
from yolo_edge import InferenceError
from yolo_edge.runtime.decode import Thresholds, decode
from yolo_edge.runtime.frames import COLOR_ORDERS
from yolo_edge.runtime.preprocess import crop, float_input
from yolo_edge.runtime.regions import Region
from yolo_edge.spec import RESIZE_RULES

ALL = 1 << 20
SEEDS = st.integers(0, 1 << 30)


@pytest.fixture(scope="module")
def runner():
    return build_runner()


def check_decode(runner, grid, spec, thresholds):
    assert_same(
        run_decode(runner, grid, spec, thresholds), decode(grid, spec, thresholds, 640, 480)
    )


def check_preprocess(runner, frame, spec, color, **placement):
    found = run_preprocess(runner, frame, spec, color, **placement)
    order = COLOR_ORDERS[color]
    if region := placement.get("region"):
        frame, order = crop(frame, order, region)
    levels = 255 * np.abs(found - float_input(frame, spec, order)).max()
    assert levels <= MOST_GREY_LEVELS[spec.resize]


def test_nms_keeps_what_darknet_keeps(runner):
    for grid, kept, limits in darknet_nms_cases():
        assert_keeps(run_decode(runner, grid, cases.make_spec(), Thresholds(*limits, ALL)), kept)


@pytest.mark.parametrize("size", [16, 64])
def test_resize_gives_darknets_result(runner, size):
    with np.load(shared("checkpoints/resize.npz")) as stored:
        spec = cases.make_spec(size=size, resize="darknet")
        found = run_preprocess(runner, stored["image"], spec, "rgb")
        np.testing.assert_allclose(found[0], stored[f"resized_{size}"], atol=1e-5)


@given(
    SEEDS,
    st.sampled_from(cases.GRID_KINDS),
    st.tuples(st.integers(1, 9), st.integers(1, 3), st.integers(1, 40)),
    st.sampled_from([0, 0.001, 0.2, 0.25, 1]),
    st.sampled_from([0, 0.25, 0.4, 0.5, 1]),
    st.sampled_from([1, 7, ALL]),
    st.sampled_from([446, 700]),
    st.sampled_from(cases.LETTERBOXES),
)
def test_decode_equals_numpy(runner, seed, make_grid, shape, conf, iou, limit, size, letterbox):
    spec = cases.make_spec(*shape, size, letterbox=letterbox)
    check_decode(runner, make_grid(seed, spec), spec, Thresholds(conf, iou, limit))


def test_every_candidate_of_a_large_grid(runner):
    spec = cases.make_spec(14, 2, 80)
    grid = cases.crowded_grid(0, spec)
    assert len(run_decode(runner, grid, spec, Thresholds(0, 1, ALL))) == 14 * 14 * 2 * 80
    check_decode(runner, grid, spec, Thresholds(0, 0.4, ALL))


def test_a_chain_in_which_each_box_frees_the_next_but_one(runner):
    spec, grid = cases.make_spec(1, 60, 1), np.ones((1, 1, 1, 301), np.float32)
    grid[..., :300] = np.ravel([[i / 60, 0.5, 0.05, 0.1, 1 - i / 100] for i in range(60)])
    assert len(run_decode(runner, grid, spec, Thresholds(0, 0.4, ALL))) == 30
    check_decode(runner, grid, spec, Thresholds(0, 0.4, ALL))


@settings(max_examples=20)
@given(st.integers(0, 1469), st.sampled_from([np.nan, np.inf, -np.inf]))
def test_a_non_finite_value_anywhere_is_reported(runner, position, value):
    grid = cases.typical_grid(0, cases.make_spec())
    grid.flat[position] = value
    with pytest.raises(InferenceError):
        run_decode(runner, grid, cases.make_spec(), Thresholds(0.2, 0.4, ALL))


@given(
    st.sampled_from(RESIZE_RULES),
    st.sampled_from(list(COLOR_ORDERS)),
    st.tuples(st.integers(1, 700), st.integers(1, 100)),
    st.tuples(st.integers(2, 150), st.integers(2, 50)),
    st.integers(0, 17),
    st.integers(0, 15),
    st.sampled_from(cases.LETTERBOXES),
)
def test_preprocess_equals_numpy(
    runner, rule, color, source, target, row_padding, misalignment, letterbox
):
    frame = cases.random_frame(0, *source, color)
    spec = replace(
        cases.make_spec(resize=rule, letterbox=letterbox), width=target[0], height=target[1]
    )
    check_preprocess(runner, frame, spec, color, row_padding=row_padding, misalignment=misalignment)


@given(
    st.sampled_from(RESIZE_RULES),
    st.sampled_from([*COLOR_ORDERS, "nv12", "i420"]),
    st.tuples(st.integers(0, 40), st.integers(0, 40), st.integers(1, 260), st.integers(1, 70)),
    st.integers(0, 17),
)
def test_a_region_equals_numpys_crop(runner, rule, color, region, row_padding):
    frame, spec = cases.random_frame(0, 300, 110, color), cases.make_spec(size=24, resize=rule)
    check_preprocess(runner, frame, spec, color, region=Region(*region), row_padding=row_padding)


@pytest.mark.parametrize("rule", RESIZE_RULES)
@pytest.mark.parametrize("size", [(1, 1), (1280, 720), (3840, 2160)])
def test_preprocess_from_one_pixel_to_4k(runner, rule, size):
    check_preprocess(runner, cases.random_frame(0, *size), cases.make_spec(resize=rule), "bgr")


@pytest.mark.parametrize("sanitizer", ["thread", "address,undefined"])
def test_under_the_sanitizers(sanitizer):
    runner = build_runner(sanitizer)
    for shape, make_grid, conf in (
        ((7, 2, 20), cases.awkward_grid, 0.001),
        ((1, 1, 1), cases.typical_grid, 1),
        ((14, 2, 80), cases.crowded_grid, 0),
    ):
        spec = cases.make_spec(*shape)
        check_decode(runner, make_grid(0, spec), spec, Thresholds(conf, 0.4, ALL))
    for rule, color, size in (
        ("pillow", "bgr", (3840, 2160)),
        ("darknet", "gray", (1, 1)),
        ("opencv", "uyvy", (54, 37)),
        ("pillow", "bgra", (16384, 3)),  # too wide to stage
        *(("pillow", color, (1920, 1082)) for color in ("nv12", "i420")),
        *(("darknet", color, (2, 2)) for color in ("nv12", "i420")),
        ("opencv", "nv12", (16384, 6)),  # too wide to stage, with half of the room
        ("pillow", "i420", (13300, 6)),  # a row at a time
    ):
        frame = cases.random_frame(0, *size, color)
        for letterbox in cases.LETTERBOXES[::2]:
            spec = replace(cases.make_spec(resize=rule, letterbox=letterbox), width=70, height=18)
            check_preprocess(runner, frame, spec, color, row_padding=3, misalignment=5)
