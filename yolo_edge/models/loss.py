"""The paper's loss (Redmon et al., 2016, equation 3)."""

from __future__ import annotations

from typing import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from yolo_edge.models.network import Prediction

TERMS = ("box", "object", "no object", "class")
COORDINATE_WEIGHT = 5.0
NO_OBJECT_WEIGHT = 0.5


def encode_targets(objects: Sequence[Tensor], side: int) -> Tensor:
    """Give each object to the cell that holds its centre; a cell keeps its first.

    `objects` has, per image, rows of x1, y1, x2, y2 (fractions of the image) and class.
    Returns (N, S, S, 6): present, x and y within the cell, w, h, class.
    """
    targets = torch.zeros(len(objects), side, side, 6)
    for image, rows in enumerate(objects):
        for x1, y1, x2, y2, class_id in reversed(rows.tolist()):
            x, y = (x1 + x2) / 2 * side, (y1 + y2) / 2 * side
            column, row = (min(max(int(centre), 0), side - 1) for centre in (x, y))
            cell = [1, x - column, y - row, x2 - x1, y2 - y1, class_id]
            targets[image, row, column] = torch.tensor(cell)
    return targets


def yolo_loss(prediction: Prediction, targets: Tensor) -> Tensor:
    """The `TERMS`, each summed over an image and averaged over the batch. Sizes are roots."""
    _, side, _, box_count = prediction.confidences.shape
    present = targets[..., 0] > 0
    truth = targets[present]
    boxes, confidences = prediction.boxes[present], prediction.confidences[present]

    wanted = torch.cat([truth[:, 1:3], truth[:, 3:5].sqrt()], dim=1).unsqueeze(1)
    box_errors = (boxes - wanted).square().sum(2)
    with torch.no_grad():
        overlaps = _iou(boxes, wanted, side)
        # With no overlap to go by, as at the start of training, the nearest box is responsible.
        best = torch.where(overlaps.amax(1) > 0, overlaps.argmax(1), box_errors.argmin(1))
        responsible = functional.one_hot(best, box_count).bool()

    classes = functional.one_hot(truth[:, 5].long(), prediction.classes.shape[3])
    idle = (
        prediction.confidences[~present].square().sum() + confidences[~responsible].square().sum()
    )
    terms = [
        COORDINATE_WEIGHT * box_errors[responsible].sum(),
        (confidences - overlaps)[responsible].square().sum(),
        NO_OBJECT_WEIGHT * idle,
        (prediction.classes[present] - classes).square().sum(),
    ]
    return torch.stack(terms) / len(targets)


def _iou(first: Tensor, second: Tensor, side: int) -> Tensor:
    """IoU of boxes in one cell, each given as x, y, root w, root h."""
    centres = first[..., :2] / side, second[..., :2] / side
    sizes = first[..., 2:].square(), second[..., 2:].square()
    low = torch.maximum(centres[0] - sizes[0] / 2, centres[1] - sizes[1] / 2)
    high = torch.minimum(centres[0] + sizes[0] / 2, centres[1] + sizes[1] / 2)
    shared = (high - low).clamp(min=0).prod(-1)
    return shared / (sizes[0].prod(-1) + sizes[1].prod(-1) - shared).clamp(min=1e-12)
