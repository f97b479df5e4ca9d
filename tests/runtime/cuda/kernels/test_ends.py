"""The stem's and the head's sources against their numpy twins, and the twins against torch."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from torch.nn import functional

from benchmarks.gpu_check import cases, twins
from benchmarks.gpu_check.seeded_ends import HEADS, STEMS, make_head, make_stem
from tests.gpu_sim.compile import build_runner
from tests.runtime.cuda.kernels.on_cpu import check_head, check_stem, run_preprocess, run_program
from tests.runtime.cuda.kernels.test_ptx import KERNELS
from yolo_edge.runtime.cuda.kernels.head_layout import head_program
from yolo_edge.runtime.cuda.kernels.layout import image_format
from yolo_edge.runtime.cuda.kernels.loaded import STEM_PTX_PATH
from yolo_edge.runtime.cuda.kernels.stem_layout import stem_program
from yolo_edge.runtime.preprocess import float_input

SEEDS = st.integers(0, 1 << 30)
MULTIPROCESSORS = st.sampled_from([1, 8, 132])
KINDS = (np.int8, np.float16)


@pytest.fixture(scope="module")
def runner():
    return build_runner()


@given(
    st.tuples(st.integers(1, 70), st.sampled_from([3, 7]), st.integers(1, 2), st.integers(0, 3)),
    st.none() | st.tuples(st.integers(1, 70), st.just(3), st.integers(1, 2), st.integers(0, 2)),
    st.tuples(st.integers(30, 120), st.integers(30, 120)),
    st.booleans(),
    MULTIPROCESSORS,
    SEEDS,
)
def test_a_stem_of_any_shape(runner, first, second, size, int8, multiprocessors, seed):
    layers = [first] if second is None else [(9 + first[0] % 8, *first[1:]), second]
    assume(second is None or min(size) > 40)
    check_stem(runner, *make_stem(layers, size, int8, seed), multiprocessors)


@pytest.mark.parametrize("layers", [[(16, 3, 1, 1), (32, 3, 1, 1)], [(64, 7, 2, 3)]])
def test_a_stem_at_full_size(runner, layers):
    check_stem(runner, *make_stem(layers, (448, 448), int8=True))


def test_the_seeded_stems_launch_every_kernel_and_saturate():
    stems = [make(int8=int8) for make in STEMS.values() for int8 in (False, True)]
    launches = [x for stem, _ in stems for x in stem_program(stem, 64, 64, 8).launches]
    assert {launch.kernel for launch in launches} == KERNELS[STEM_PTX_PATH]
    steps = np.concatenate([twins.run_stem(*case).ravel() for case in stems[1::2]])
    assert min(np.mean(steps == 127), np.mean(steps == -128)) > 0.001


@pytest.mark.parametrize("name", STEMS)
def test_the_stems_twin_is_torchs_arithmetic(name):
    stem, image = STEMS[name](int8=False)
    wanted = torch.from_numpy(image + stem.offsets.reshape(3, 1, 1))
    for weight, bias, stride, padding, slope in stem.layers:
        parameters = torch.from_numpy(weight).float(), torch.from_numpy(bias)
        sums = functional.conv2d(wanted, *parameters, stride, padding)
        wanted = functional.max_pool2d(functional.leaky_relu(sums, slope), 2)
    limit = 1e-3 * float(wanted.abs().max())  # the twin rounds to FP16 between layers
    np.testing.assert_allclose(twins.run_stem(stem, image), wanted, rtol=0, atol=limit)


@pytest.mark.parametrize("letterbox", cases.LETTERBOXES)
@pytest.mark.parametrize("name", STEMS)
def test_the_resize_kernel_feeds_a_stem_and_leaves_its_border_alone(runner, name, letterbox):
    (stem, _), frame = STEMS[name](int8=False), cases.random_frame(0, 90, 50)
    spec = replace(cases.make_spec(resize="pillow", letterbox=letterbox), width=70, height=35)
    found = run_preprocess(runner, frame, spec, image_format=image_format(stem))
    inside = np.pad(np.ones((35, 70), bool), stem.layers[0].padding)
    wanted = twins.stem_input(stem, float_input(frame, spec))
    np.testing.assert_array_equal(found[inside], wanted[inside])
    assert np.isnan(found[~inside]).all()  # as the runner poisoned it


@settings(max_examples=50)
@given(
    st.lists(
        st.tuples(
            st.integers(1, 4), st.integers(1, 300), st.integers(1, 150).map(lambda n: 16 * n)
        ),
        min_size=1,
        max_size=3,
    ),
    st.tuples(st.integers(1, 9), st.integers(1, 3), st.integers(1, 40)),
    st.sampled_from(KINDS),
    MULTIPROCESSORS,
    SEEDS,
)
def test_a_head_of_any_shape(runner, layers, grid, kind, multiprocessors, seed):
    check_head(runner, *make_head(500, layers, grid, kind, seed), multiprocessors)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("columns", [8192, 8208, 16384, 16400, 50176])
def test_a_head_at_the_edges_of_its_slices(runner, kind, columns):
    check_head(runner, *make_head(columns, [(2, 70, columns)], (3, 2, 20), kind))


def plain_outputs(runner, kind, weight, features):
    """One 50,176-wide layer's outputs, with no scale, bias or squashing."""
    head, _ = make_head(50176, [(1, 6, 50176)], (1, 1, 1), kind)
    ones, sources = np.ones(6, np.float32), np.arange(50176, dtype=np.int32)[np.newaxis]
    steps = np.full((1, 6, 50176), weight, kind)
    layer = head.layers[0]._make([sources, steps, ones, 0 * ones, 1.0])
    head.grid[:] = [(50176 + row, 0, -1, -np.inf, np.inf, 0, 1) for row in range(6)]
    program = head_program(head._replace(layers=(layer,)), 2)
    return run_program(runner, program, features.astype(np.float32)).view(np.float32)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("value", [0, 1e-20, -3, 1e6, 1e30])
def test_the_largest_sums_neither_clip_nor_wrap(runner, kind, value):
    found = plain_outputs(runner, kind, -127, np.full(50176, value))
    np.testing.assert_allclose(found, -127 * 50176 * value, rtol=1e-4)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("position", [0, 50175])
def test_rounding_the_vector_hides_no_overflow(runner, kind, value, position):
    features = np.ones(50176)
    features[position] = value
    assert not np.isfinite(plain_outputs(runner, kind, 1, features)).any()


@pytest.mark.parametrize("sanitizer", ["thread", "address,undefined"])
def test_under_the_sanitizers(sanitizer):
    runner = build_runner(sanitizer)
    for make in STEMS.values():
        for int8 in (False, True):
            check_stem(runner, *make(int8=int8))
    for make in HEADS.values():
        for kind in KINDS:
            check_head(runner, *make(kind), multiprocessors=1)
    stem, spec = STEMS["YOLOv1's"](int8=False)[0], cases.make_spec(size=35, resize="pillow")
    run_preprocess(runner, cases.random_frame(0, 50, 40), spec, image_format=image_format(stem))
