import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.gpu_check.cases import crowded_grid, make_spec, typical_grid
from tests.helpers import assert_keeps, darknet_nms_cases
from yolo_edge import InferenceError
from yolo_edge.runtime.decode import Thresholds, decode

ALL = 1 << 20


def iou(a, b):
    width, height = (np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2])).clip(min=0)
    return width * height / (np.prod(a[2:] - a[:2]) + np.prod(b[2:] - b[:2]) - width * height)


def test_a_box_worked_out_by_hand():
    grid = np.zeros((1, 2, 2, 7), np.float32)
    grid[0, 0, 1] = [0.5, 0.25, -0.25, 0.5, 0.5, 0.25, 1.5]  # row 0, column 1; a negative width
    found = decode(grid, make_spec(2, 1, 2), Thresholds(0.125, 0.5, ALL), 200, 80)
    assert found.boxes.tolist() == [[125, 0, 175, 30]]
    assert (found.scores.tolist(), found.class_ids.tolist()) == ([0.75], [1])


def test_keeps_what_darknet_keeps():
    for grid, kept, limits in darknet_nms_cases():
        assert_keeps(decode(grid, make_spec(), Thresholds(*limits, ALL), 1, 1), kept)


@given(st.integers(0, 1 << 30), st.integers(1, 4), st.integers(1, 3), st.floats(0, 0.9))
def test_a_box_is_kept_unless_a_better_kept_one_of_its_class_overlaps_it(seed, side, boxes, limit):
    spec = make_spec(side, boxes, 2)
    grid = crowded_grid(seed, spec)
    for start in range(0, 5 * boxes, 5):  # inside the frame, so that clipping hides nothing
        grid[..., start : start + 2] = 0.4 + 0.2 * grid[..., start : start + 2]
        grid[..., start + 2 : start + 4] /= side
    everything = decode(grid, spec, Thresholds(0, 1, ALL), 1, 1)
    assert len(everything) == spec.candidate_count
    kept = []
    for box, score, class_id in zip(everything.boxes, everything.scores, everything.class_ids):
        if not any(c == class_id and iou(b, box) > np.float32(limit) for b, _, c in kept):
            kept.append((box, score, class_id))
    found = decode(grid, spec, Thresholds(0, limit, ALL), 1, 1)
    assert found.scores.tolist() == [score for _, score, _ in kept]


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_an_overflow_is_never_an_empty_frame(value):
    grid = typical_grid(0, make_spec())
    grid[0, 3, 3, 2] = value
    with pytest.raises(InferenceError, match="--fp32"):
        decode(grid, make_spec(), Thresholds(0.2, 0.4, ALL), 1, 1)
