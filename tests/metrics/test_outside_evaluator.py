"""Our average precision against OpenMMLab's."""

import sys
from functools import lru_cache
from importlib import import_module
from importlib.util import find_spec, module_from_spec

import numpy as np
import pytest

from tests.paths import shared, unavailable
from yolo_edge import Detections
from yolo_edge.datasets.layouts import read_dataset
from yolo_edge.metrics.average_precision import Truth, mean_ap
from yolo_edge.metrics.scoring import truths_for
from yolo_edge.spec import VOC_NAMES

pytestmark = pytest.mark.filterwarnings("ignore")


@lru_cache
def import_voc_map():
    """Without the package's other metrics, which fail to import from Python 3.14 on."""
    if find_spec("mmeval") is None:
        unavailable("mmeval is not installed")
    for package in ("mmeval", "mmeval.metrics"):
        sys.modules[package] = module_from_spec(find_spec(package))
    return import_module("mmeval.metrics.voc_map")


def outside_map(monkeypatch, found, truths, classes):
    voc_map = import_voc_map()
    # Its recall points come from arange(0, 1, 0.1), so a recall of 0.3 misses 0.30000000000000004.
    exact = voc_map.calculate_average_precision
    monkeypatch.setattr(
        voc_map, "calculate_average_precision", lambda recalls, *rest: exact(recalls + 1e-6, *rest)
    )
    predictions = [{"bboxes": d.boxes, "scores": d.scores, "labels": d.class_ids} for d in found]
    labels = [
        {
            "bboxes": boxes[~hard],
            "labels": class_ids[~hard],
            "bboxes_ignore": boxes[hard],
            "labels_ignore": class_ids[hard],
        }
        for boxes, class_ids, hard, _ in truths
    ]
    options = {"num_classes": classes, "use_legacy_coordinate": True, "nproc": 1}
    return [
        100 * voc_map.VOCMeanAP(eval_mode=mode, **options)(predictions, labels)["mAP"]
        for mode in ("area", "11points")
    ]


def test_darknets_detections_score_the_same(monkeypatch):
    samples = read_dataset(shared("voc"), ["test"])
    truths = truths_for(samples, VOC_NAMES)
    with np.load(shared("fast-yolo/darknet-detections.npz")) as stored:
        tables = [stored[sample.image.stem] for sample in samples]
    tables = [rows[np.argsort(-rows[:, 4], kind="stable")] for rows in tables]
    found = [Detections(rows[:, :4], rows[:, 4], rows[:, 5].astype(np.int32)) for rows in tables]

    theirs = outside_map(monkeypatch, found, truths, 20)
    assert mean_ap(found, truths)[:2] == pytest.approx(theirs, abs=0.01)
    assert theirs == pytest.approx([38.53, 39.58], abs=0.01)


@pytest.mark.parametrize("seed", range(20))
def test_random_cases_score_the_same(monkeypatch, seed):
    rng, found, truths = np.random.default_rng(seed), [], []
    for count in rng.integers(0, 5, 25):
        boxes = np.sort(rng.uniform(0, 100, (count + 1, 2, 2)), axis=1).reshape(-1, 4)
        class_ids, hard = rng.integers(0, 4, count + 1), rng.random(count) < 0.2
        truths.append(Truth(boxes[1:], class_ids[1:], hard, np.zeros(count, bool)))
        near = rng.integers(0, count + 1, rng.integers(0, 9))
        moved = np.sort((boxes[near] + rng.normal(0, 4, (len(near), 4))).reshape(-1, 2, 2), axis=1)
        scores = np.sort(rng.random(len(near)))[::-1]
        found.append(Detections(moved.reshape(-1, 4), scores, class_ids[near]))
    theirs = outside_map(monkeypatch, found, truths, 4)
    assert mean_ap(found, truths)[:2] == pytest.approx(theirs, abs=0.01)
