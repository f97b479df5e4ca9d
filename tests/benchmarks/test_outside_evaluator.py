"""Our average precision against OpenMMLab's."""

import numpy as np
import pytest

from tests.paths import shared, unavailable
from yolo_edge import Detections
from yolo_edge.benchmarks.accuracy import truths_for
from yolo_edge.benchmarks.average_precision import mean_ap
from yolo_edge.data.voc import read_voc
from yolo_edge.spec import VOC_NAMES


@pytest.mark.filterwarnings("ignore")
def test_darknets_detections_score_the_same(monkeypatch):
    try:
        from mmeval.metrics import voc_map
    except ImportError:
        unavailable("mmeval is not installed")
    # Its recall points come from arange(0, 1, 0.1), so a recall of 0.3 misses 0.30000000000000004.
    exact = voc_map.calculate_average_precision
    monkeypatch.setattr(
        voc_map, "calculate_average_precision", lambda recalls, *rest: exact(recalls + 1e-6, *rest)
    )
    samples = read_voc(shared("voc"), "test")
    truths = truths_for(samples, VOC_NAMES)
    with np.load(shared("fast-yolo/darknet-detections.npz")) as stored:
        tables = [stored[sample.image.stem] for sample in samples]
    tables = [rows[np.argsort(-rows[:, 4], kind="stable")] for rows in tables]
    found = [Detections(rows[:, :4], rows[:, 4], rows[:, 5].astype(np.int32)) for rows in tables]

    predictions = [{"bboxes": d.boxes, "scores": d.scores, "labels": d.class_ids} for d in found]
    labels = [
        {
            "bboxes": boxes[~hard],
            "labels": class_ids[~hard],
            "bboxes_ignore": boxes[hard],
            "labels_ignore": class_ids[hard],
        }
        for boxes, class_ids, hard in truths
    ]
    options = {"num_classes": 20, "use_legacy_coordinate": True, "nproc": 1}
    theirs = [
        100 * voc_map.VOCMeanAP(eval_mode=mode, **options)(predictions, labels)["mAP"]
        for mode in ("area", "11points")
    ]
    assert mean_ap(found, truths) == pytest.approx(theirs, abs=0.01)
    assert theirs == pytest.approx([38.53, 39.58], abs=0.01)
