import ctypes
import mmap
import os
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from benchmarks.gpu_check.cases import LETTERBOXES, make_spec, random_frame
from tests.helpers import run_python
from yolo_edge.runtime.cpu import pictures
from yolo_edge.runtime.cpu.bands import Bands
from yolo_edge.runtime.frames import COLOR_ORDERS, MAX_FRAME_SIDE
from yolo_edge.runtime.preprocess import converted, float_input
from yolo_edge.runtime.resize import place_frame
from yolo_edge.spec import RESIZE_RULES

SIDES, SIZES = st.integers(1, 400), st.integers(2, 130)
COLORS = st.sampled_from(list(COLOR_ORDERS))


def drawn(frame, spec, color, exact, threads=1):
    bands = Bands(threads, input_height=10_000)
    picture = pictures.resized(frame, spec, COLOR_ORDERS[color], exact)
    try:
        return bands.draw(picture, (spec.height, spec.width, 4))[0, ..., :3]
    finally:
        bands.stop()


def reference(frame, spec, color):
    order = COLOR_ORDERS[color]
    levels = 255 * float_input(frame, spec, order)[0].transpose(1, 2, 0)
    if spec.resize == "opencv":  # on ARM, its resize of bytes is itself over a grey level off
        left, top, width, height = place_frame(spec, *order.size_of(frame.shape))
        rgb = converted(frame, order, "rgb").astype(np.float32)
        levels[top : top + height, left : left + width] = cv2.resize(rgb, (width, height))
    return levels


def before_a_guard_page(frame):
    """Reading a byte past this copy kills the process."""
    size = frame.nbytes + -frame.nbytes % mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, size + mmap.PAGESIZE), np.uint8)
    guard = ctypes.c_void_p(memory.ctypes.data + size)
    assert ctypes.CDLL(None).mprotect(guard, ctypes.c_size_t(mmap.PAGESIZE), 0) == 0
    copy = memory[size - frame.nbytes : size].reshape(frame.shape)
    copy[:] = frame
    return copy


@given(SIDES, SIDES, SIZES, SIZES, COLORS, st.sampled_from(LETTERBOXES), st.integers(1, 9))
def test_pillows_rule_is_exact(width, height, across, down, color, letterbox, threads):
    spec = replace(make_spec(resize="pillow", letterbox=letterbox), width=across, height=down)
    frame = before_a_guard_page(random_frame(0, width, height, color))
    wanted = np.rint(reference(frame, spec, color))
    np.testing.assert_array_equal(drawn(frame, spec, color, True, threads), wanted)


@given(SIDES, SIDES, SIZES, COLORS, st.sampled_from(RESIZE_RULES), st.sampled_from(LETTERBOXES))
def test_any_rule_is_within_a_grey_level(width, height, size, color, rule, letterbox):
    spec = make_spec(size=size, resize=rule, letterbox=letterbox)
    frame = before_a_guard_page(random_frame(0, width, height, color))
    errors = drawn(frame, spec, color, False, threads=3) - reference(frame, spec, color)
    assert np.abs(errors).max() < 1.001


@pytest.mark.parametrize("color", COLOR_ORDERS)
@pytest.mark.parametrize(("size", "exact"), [((1280, 720), False), ((1920, 1080), True)])
def test_a_cameras_frame_is_pillows_to_the_bit(size, exact, color):
    frame = random_frame(0, *size, color)
    rgb = Image.fromarray(converted(frame, COLOR_ORDERS[color], "rgb"))
    wanted = rgb.resize((448, size[1]), 2).resize((448, 448), 2)
    np.testing.assert_array_equal(drawn(frame, make_spec(resize="pillow"), color, exact, 3), wanted)


def test_going_down_first_has_no_bias():
    frame, spec = random_frame(0, 1920, 1080), make_spec(resize="pillow")
    errors = drawn(frame, spec, "bgr", False) - reference(frame, spec, "bgr")
    assert abs(errors.mean()) < 0.01
    assert 0.1 < errors.std() < 0.5


@pytest.mark.parametrize("shape", [(2, MAX_FRAME_SIDE), (MAX_FRAME_SIDE, 2)])
@pytest.mark.parametrize("exact", [False, True])
def test_the_longest_sums_of_white_do_not_overflow(shape, exact):
    frame = np.full(shape, 255, np.uint8)
    assert (drawn(frame, make_spec(size=2, resize="pillow"), "gray", exact) == 255).all()


def test_no_index_leaves_its_array(tmp_path):
    """numba's cache does not record whether bounds were checked, so this run has its own."""
    checked = {**os.environ, "NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    program = """
import tests.conftest
from tests.runtime.cpu import test_pictures, test_stem
test_pictures.test_pillows_rule_is_exact()
test_pictures.test_any_rule_is_within_a_grey_level()
test_stem.test_bands_give_the_whole_graphs_grid()
test_stem.test_fast_yolos_first_layer_goes_by_windows()
"""
    done = run_python(program, env=checked)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("fault", ["damaged", "nowhere to write"])
def test_the_kernels_work_without_their_cache(tmp_path, fault):
    program = f"from {__name__} import test_going_down_first_has_no_bias as check; check()"
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path)}
    if fault == "damaged":
        run_python(program, env=environment, check=True)
        assert [index.write_bytes(b"") for index in tmp_path.rglob("*.nbi")]
    else:  # file permissions would not stop root
        refuse = "import tempfile; tempfile.TemporaryFile = lambda **_: open('/', 'w')"
        program = f"{refuse}\n{program}"
    done = run_python(program, env=environment)
    assert (done.returncode, done.stderr) == (0, "")
    assert not [index for index in tmp_path.rglob("*.nbi") if index.stat().st_size]
