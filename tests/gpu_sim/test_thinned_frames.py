"""Only the rows that the resize rule reads are copied, and the network's input is the same."""

import threading
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.gpu_check import cases
from benchmarks.gpu_check.stand_in import FixedGridDetector
from tests.gpu_sim.control import DESKTOP
from yolo_edge import InferenceError
from yolo_edge.runtime.cuda import row_copier
from yolo_edge.runtime.frames import COLOR_ORDERS
from yolo_edge.runtime.resize import rows_read, tap_table
from yolo_edge.spec import RESIZE_RULES


def open_with(spec, device=DESKTOP):
    return FixedGridDetector(spec, cases.typical_grid(0, spec), device=device)


def assert_as_from_the_whole_frame(detector, frame, color="bgr"):
    found, image = detector(frame, color), detector.last_input()
    whole = detector.new_frame(
        *COLOR_ORDERS[color].size_of(frame.shape)[::-1], color
    )  # which is never thinned
    whole[:] = frame
    assert list(detector(whole, color)) == list(found)
    np.testing.assert_array_equal(image, detector.last_input())


@given(st.sampled_from(RESIZE_RULES), st.integers(1, 5000), st.integers(1, 500))
def test_the_rows_are_those_with_a_tap(rule, source, target):
    spans = tap_table(rule, source, target)[:, :2]
    wanted = sorted({row for first, last in spans for row in range(first, last + 1)})
    assert rows_read(rule, source, target).tolist() == wanted


@given(
    st.sampled_from(RESIZE_RULES),
    st.sampled_from(list(COLOR_ORDERS)),
    st.tuples(st.integers(1, 100), st.integers(1, 900)),
    st.sampled_from(cases.LETTERBOXES),
    st.sampled_from([np.s_[:], np.s_[::-1], np.s_[:, ::-1]]),
)
def test_any_frame(rule, color, size, letterbox, view):
    spec = replace(cases.make_spec(size=40, resize=rule, letterbox=letterbox), width=70)
    with open_with(spec) as detector:
        frame = cases.random_frame(0, 2 * size[0], size[1], color)[view]
        assert_as_from_the_whole_frame(detector, frame, color)


@pytest.mark.parametrize(("rule", "rows"), [("opencv", 896), ("darknet", 894), ("pillow", 2160)])
def test_a_4k_frame_on_many_cores(monkeypatch, driver, device, rule, rows):
    monkeypatch.setattr(row_copier, "usable_cores", lambda: 16)
    frame = cases.random_frame(0, 3840, 2160)
    with open_with(cases.make_spec(resize=rule), device) as detector:
        detector(frame), driver.reset(), detector(frame)
        assert not driver.calls().keys() & {"cuMemHostAlloc", "cuMemAlloc_v2"}
        assert detector.backend.loop.frames._staging.size // frame[0].size == rows
        assert_as_from_the_whole_frame(detector, frame)


def test_an_abandoned_copy_does_not_write_over_the_next_frame(monkeypatch, driver):
    monkeypatch.setattr(row_copier, "usable_cores", lambda: 2)
    first, second = cases.random_frame(0, 3840, 2160), cases.random_frame(1, 3840, 200)
    take, next_copied, late_written = row_copier._take, threading.Event(), threading.Event()

    def take_late(frame, rows, target):
        if threading.current_thread() is not threading.main_thread():
            next_copied.wait(0.5)
            take(frame, rows, target.base[: target.size].reshape(target.shape))  # at the start
            late_written.set()

    with open_with(cases.make_spec()) as detector:
        wanted = detector(second), detector.last_input()
        monkeypatch.setattr(row_copier, "_take", take_late)
        driver.fail("cuMemcpyHtoDAsync_v2")
        with pytest.raises(InferenceError):
            detector(first)
        pending = detector.submit(second)
        next_copied.set()
        assert late_written.wait(30)
        pending.result()
        np.testing.assert_array_equal(detector.last_input(), wanted[1])
