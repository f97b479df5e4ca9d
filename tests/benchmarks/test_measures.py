import numpy as np
import pytest

from yolo_edge import Detections
from yolo_edge.benchmarks import latency
from yolo_edge.benchmarks.average_precision import Truth, mean_ap


def boxes_at(*lefts):
    return np.array([[left, 0, left + 9, 9] for left in lefts], np.float32).reshape(-1, 4)


def score(found_at, truth_at, difficult=()):
    scores = np.linspace(1, 0.5, len(found_at), dtype=np.float32)
    found = Detections(boxes_at(*found_at), scores, np.zeros(len(found_at), np.int32))
    classes = np.zeros(len(truth_at), np.int32)
    return mean_ap([found], [Truth(boxes_at(*truth_at), classes, np.isin(truth_at, difficult))])


def test_a_duplicate_is_a_miss_and_a_difficult_object_counts_neither_way():
    # Hit, ignored, duplicate, hit: precision 1 up to recall 1/2, then 2/3.
    found = score([0, 40, 1, 20], [0, 20, 40], difficult=[40])
    assert found == pytest.approx((100 * (1 + 2 / 3) / 2, 100 * (6 + 5 * 2 / 3) / 11))


def test_recall_of_exactly_three_tenths_reaches_its_point():
    assert score([0, 20, 40], range(0, 200, 20)) == pytest.approx((30, 400 / 11))


def test_no_detections():
    assert score([], [0]) == (0, 0)


def test_percentiles_leave_out_the_warm_up(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(latency.time, "perf_counter", lambda: clock[0])
    durations = iter([9] * latency.WARM_UP_FRAMES + [0.001] * 19 + [0.101])

    def runner(frame):
        clock[0] += next(durations)

    assert latency.measure([runner], [None], turns=1)[0] == pytest.approx((1, 1, 82))
