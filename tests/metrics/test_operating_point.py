"""Precision, recall, F1 and the confusion matrix, against plain counting."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from yolo_edge import Detections
from yolo_edge.metrics.average_precision import Truth, match
from yolo_edge.metrics.confusion import confusion_matrix
from yolo_edge.metrics.operating_point import CONFS, tradeoffs


def box_at(place):
    return [20.0 * place, 0, 20.0 * place + 10, 10]


def found_of(*rows):
    """Rows of place, score and class."""
    places, scores, class_ids = np.reshape(sorted(rows, key=lambda row: -row[1]), (-1, 3)).T
    boxes = np.reshape([*map(box_at, places)], (-1, 4)).astype(np.float32)
    return Detections(boxes, scores.astype(np.float32), class_ids.astype(np.int32))


def truth_of(*class_ids, difficult=()):
    places = np.arange(len(class_ids))
    boxes = np.reshape([*map(box_at, places)], (-1, 4))
    return Truth(boxes, np.array(class_ids, np.int32), np.isin(places, difficult), places < 0)


def test_one_of_each_outcome():
    truth = truth_of(0, 0, 1, 1, 0, difficult=[4])
    found = found_of((0, 0.9, 0), (0, 0.8, 0), (1, 0.7, 1), (2, 0.3, 1), (4, 0.6, 0), (7, 0.5, 2))
    curves = tradeoffs([match(found, truth)], 0.4)
    assert curves.overall.point == pytest.approx((0.4, 1 / 3, 1 / 4, 2 / 7))
    assert curves.overall.best[1:] == (0.5, 0.5, 0.5)
    assert curves.classes[0].best == pytest.approx((0.85, 1, 0.5, 2 / 3))
    counts = confusion_matrix([found], [truth], 3)
    assert counts.tolist() == [[1, 1, 0, 0], [0, 1, 0, 1], [0, 0, 0, 0], [1, 0, 1, 0]]


def test_a_model_that_finds_nothing_has_no_best_threshold():
    point, best, _ = tradeoffs([match(found_of(), truth_of(0))], 0.2).overall
    assert (point, best) == ((0.2, 0, 0, 0), None)


@given(
    st.lists(st.tuples(st.integers(0, 7), st.sampled_from(CONFS), st.integers(0, 2)), max_size=20),
    st.lists(st.integers(0, 2), max_size=4),
    st.sampled_from([0, *CONFS, 1]),
)
def test_a_point_is_what_a_detector_with_that_threshold_gets(rows, class_ids, conf):
    found, truth = found_of(*rows), truth_of(0, 1, 2, *class_ids)
    point, best, curve = tradeoffs([match(found, truth)], conf).overall
    kept = found[found.scores > np.float32(conf)]
    counts = confusion_matrix([kept], [truth], 3)
    assert (counts[:3].sum(), counts[:, :3].sum()) == (len(truth.boxes), len(kept))
    assert point.recall == counts.trace() / len(truth.boxes)
    assert point.precision == counts.trace() / max(len(kept), 1)
    assert (best.f1 if best else 0) == max(curve)
