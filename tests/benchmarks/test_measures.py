import numpy as np
import pytest

from yolo_edge import Detections
from yolo_edge.benchmarks import latency
from yolo_edge.metrics import average_precision
from yolo_edge.metrics.average_precision import Outcomes, Truth, match, mean_ap, summarise


def boxes_at(*lefts):
    return np.array([[left, 0, left + 9, 9] for left in lefts], np.float32).reshape(-1, 4)


def score(found_at, truth_at, difficult=()):
    scores = np.linspace(1, 0.5, len(found_at), dtype=np.float32)
    found = Detections(boxes_at(*found_at), scores, np.zeros(len(found_at), np.int32))
    classes = np.zeros(len(truth_at), np.int32)
    flags = np.isin(truth_at, difficult), np.zeros(len(truth_at), bool)
    return mean_ap([found], [Truth(boxes_at(*truth_at), classes, *flags)])[:2]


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

    assert latency.measure([runner], [None], turns=1)[0][:4] == pytest.approx((1, 1, 82, 9000))


def test_paced_frames_wait_for_the_camera_and_late_ones_are_counted(monkeypatch):
    clock, starts = [0.0], []
    monkeypatch.setattr(latency.time, "perf_counter", lambda: clock[0])
    monkeypatch.setattr(latency.time, "sleep", lambda wait: clock.__setitem__(0, clock[0] + wait))
    durations = iter([0.01] * (latency.WARM_UP_FRAMES + 17) + [0.25, 0.11, 0.09])

    def runner(frame):
        starts.append(clock[0])
        clock[0] += next(durations)

    (found,) = latency.measure([runner], [None], turns=1, fps=10)
    assert (found.missed, found.p50) == (2, pytest.approx(10))
    assert np.diff(starts)[-3:] == pytest.approx([0.1, 0.3, 0.2])


def test_a_crowd_excuses_boxes_inside_it_and_takes_no_match():
    found = Detections(boxes_at(20, 0, 40, 200, 0), np.float32([5, 4, 3, 2, 1]), np.zeros(5, int))
    crowd = np.array([False, True])
    truth = Truth(np.array([[0, 0, 9, 9], [0, 0, 99, 99.0]]), np.zeros(2, int), crowd, crowd)
    outcomes = match(found, truth)
    assert (outcomes.scores.tolist(), outcomes.hits.tolist()) == ([4, 2, 1], [True, False, False])
    assert len(outcomes.objects) == 1


def test_each_draw_scores_as_its_images_would(monkeypatch):
    monkeypatch.setattr(average_precision, "RESAMPLED_HITS", 7)
    rng, images = np.random.default_rng(0), []
    for _ in range(30):
        class_ids, hits = rng.integers(0, 3, 9), rng.random(9) < 0.3
        objects = np.append(class_ids[hits], rng.integers(0, 3))
        images.append(Outcomes(np.sort(rng.random(9))[::-1], class_ids, hits, objects))
    resampled = summarise(images).resampled
    for index, draw in enumerate(np.random.RandomState(0).randint(30, size=(5, 30))):
        wanted = summarise([images[image] for image in draw]).all_point
        assert resampled[index] == pytest.approx(wanted, abs=1e-3)
