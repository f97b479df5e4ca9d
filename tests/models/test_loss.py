"""Values worked out by hand from the paper's formula, on a 2x2 grid with 2 boxes and 2 classes."""

import pytest
import torch

from yolo_edge.models.loss import encode_targets, yolo_loss
from yolo_edge.models.network import Prediction

OBJECT = [0.625, 0.125, 0.875, 0.375, 1]  # mid-cell in row 0, column 1; root sizes of 0.5
NOTHING = torch.zeros(0, 5)


def predicting(boxes, confidences, classes, images=1):
    prediction = Prediction(*(torch.zeros(images, 2, 2, *rest) for rest in ((2, 4), (2,), (2,))))
    for tensor, values in zip(prediction, (boxes, confidences, classes)):
        tensor[:, 0, 1] = torch.tensor(values)
    return prediction


def loss(prediction, *objects):
    return (
        yolo_loss(prediction, encode_targets(list(map(torch.as_tensor, objects)), 2)).sum().item()
    )


def test_a_perfect_prediction_costs_nothing():
    assert loss(predicting([[0.5] * 4, [0] * 4], [1, 0], [0, 1]), [OBJECT]) == 0


def test_every_term():
    # The second box is half as wide in its root, so its IoU is 1/4; the first has less.
    prediction = predicting([[0.5, 0.5, 0.1, 0.1], [0.5, 0.5, 0.25, 0.5]], [0.4, 0.75], [0.2, 0.7])
    wanted = 5 * 0.25**2 + (0.75 - 0.25) ** 2 + 0.5 * 0.4**2 + (0.2**2 + 0.3**2)
    assert loss(prediction, [OBJECT]) == pytest.approx(wanted)


def test_with_no_overlap_the_nearest_box_is_responsible():
    prediction = predicting([[0, 0, 0, 0], [0.5, 0.5, 0, 0]], [0.2, 0.6], [0, 1])
    assert loss(prediction, [OBJECT]) == pytest.approx(5 * 0.5 + 0.6**2 + 0.5 * 0.2**2)


def test_an_empty_image_pays_for_confidence_alone_and_the_batch_is_averaged():
    values = [[0.5] * 4, [0] * 4], [1, 0], [0, 1]
    assert loss(predicting(*values), NOTHING) == 0.5
    assert loss(predicting(*values, images=2), NOTHING, [OBJECT]) == 0.25


def test_a_cell_keeps_its_first_object():
    prediction = predicting([[0.5] * 4, [0] * 4], [1, 0], [0, 1])
    assert loss(prediction, [OBJECT, [0.6, 0.1, 0.7, 0.2, 0]]) == 0
