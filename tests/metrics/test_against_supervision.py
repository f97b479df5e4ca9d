"""The operating point and the confusion matrix, against supervision's on real photographs."""

from dataclasses import replace

import numpy as np
import pytest
import supervision
from supervision.metrics import AveragingMethod, Precision, Recall

from tests.paths import shared
from yolo_edge import Detector
from yolo_edge.benchmarks.evaluation import evaluate
from yolo_edge.datasets.image_set import ImageSet
from yolo_edge.datasets.layouts import read_dataset
from yolo_edge.metrics.scoring import truths_for


def theirs(boxes, class_ids, scores=None):
    """VOC counts both end pixels, and supervision does not."""
    return supervision.Detections(boxes + np.array([0, 0, 1, 1]), None, scores, class_ids)


def test_on_the_shared_test_split(fast_yolo):
    samples = [
        replace(x, difficult=x.difficult & False) for x in read_dataset(shared("voc"), ["test"])
    ]
    with Detector(fast_yolo / "ckpt.onnx") as detector:
        (ours,) = evaluate({detector: detector.names}, ImageSet(samples, True, []))
    found = [theirs(x.boxes, x.class_ids, x.scores) for x in ours.detections]
    labels = [theirs(x.boxes, x.class_ids) for x in truths_for(samples, ours.names)]
    precision, recall = (
        metric(averaging_method=AveragingMethod.MICRO).update(found, labels).compute()
        for metric in (Precision, Recall)
    )
    matrix = supervision.ConfusionMatrix.from_detections(found, labels, ours.names, 0, 0.5).matrix
    point, moved = ours.tradeoffs.overall.point, np.abs(matrix - ours.confusion).sum()
    print(point, precision.precision_at_50, recall.recall_at_50, f"{moved} of {matrix.sum()}")
    # A box that overlaps two objects may take the further one in supervision, but not in VOC.
    assert point.precision == pytest.approx(precision.precision_at_50, abs=0.003)
    assert point.recall == pytest.approx(recall.recall_at_50, abs=0.003)
    assert moved <= 0.01 * matrix.sum()
