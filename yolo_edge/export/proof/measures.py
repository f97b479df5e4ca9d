"""How well a spec fits the labels. On a hundred images, mAP is too noisy to choose by.

The paper's training loss chooses how an output is read: it counts every cell, and training made it
lowest for the true reading. It would favour an input that makes the network timid, so inputs are
chosen by `skill`, which no scaling of the scores can change.
"""

from __future__ import annotations

import math
from typing import Sequence

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor
from torch.nn import functional

from yolo_edge.checkpoints.canonical import ToGrid
from yolo_edge.checkpoints.encoding import Encoding
from yolo_edge.export.proof.examples import Examples
from yolo_edge.metrics.average_precision import Doubles, Outcomes, match
from yolo_edge.metrics.scoring import SCORING, truths_for
from yolo_edge.models.loss import COORDINATE_WEIGHT, TERMS, yolo_loss
from yolo_edge.models.network import Prediction
from yolo_edge.runtime.decode import decode

LARGEST_VALUE = 1e6  # a wrong spec may overflow
# A softmax flatters any classes, as they then sum to 1. Where one was trained, it wins by far more.
SOFTMAX_HANDICAP = 1.5


def loss(examples: Examples, encoding: Encoding, count: int) -> float:
    """On the first `count` images, with each class given the output that suits it best."""
    prediction, targets = _matched(examples, encoding, count)
    terms = yolo_loss(prediction, targets).numpy()
    total = float(terms @ _term_weights(encoding)) + _spread_error(prediction, targets)
    return total if math.isfinite(total) else math.inf


def image_losses(examples: Examples, encoding: Encoding) -> Doubles:
    """Their mean is `loss`."""
    prediction, targets = _matched(examples, encoding, len(examples))
    losses = _image_terms(prediction, targets) @ _term_weights(encoding)
    return _bounded(losses + _spread_error(prediction, targets))


def skill(images: Sequence[Outcomes]) -> Doubles:
    """Each image's share of the spherical score of the detections' roots, as a logarithm."""
    hits = np.array([np.sqrt(image.scores[image.hits]).sum(dtype=float) for image in images])
    scores = np.array([image.scores.sum(dtype=float) for image in images])
    objects = np.array([len(image.objects) for image in images])
    return _log_shares(hits, objects) - _log_shares(scores, objects) / 2


def fit_at_objects(examples: Examples, encoding: Encoding, count: int) -> Doubles:
    """To add to `skill`: the box and class terms of the loss, which timidity does not lower."""
    prediction, targets = _matched(examples, encoding, count)
    terms = _image_terms(prediction, targets)[:, [TERMS.index("box"), TERMS.index("class")]]
    return -_log_shares(terms.sum(axis=1), targets[..., 0].sum((1, 2)).numpy()) / 2


def standard_errors(gaps: Doubles) -> float:
    """How far above 0 the mean of these differences, one for each image, is."""
    return float(gaps.mean() / (gaps.std(ddof=1) / math.sqrt(len(gaps)) + 1e-12))


def predict(examples: Examples, encoding: Encoding, count: int) -> tuple[Prediction, Tensor]:
    """With the targets, whose classes are numbered as in `examples.names`."""
    to_grid = ToGrid(encoding, examples.shape(encoding))
    centres, sizes, confidences, classes = (
        torch.unflatten(part.movedim(-1, 0), 1, (to_grid.side, -1))
        for part in to_grid.parts(examples.outputs(encoding, count))
    )
    # A negative size keeps its sign, so that a logarithm is not taken for a size.
    boxes = torch.cat([centres, sizes.abs().sqrt() * sizes.sign()], dim=-1)
    prediction = Prediction(boxes, confidences[..., 0], classes.nan_to_num(0, 0, 0))
    return prediction, examples.targets(encoding, to_grid.side, count)


def outcomes(
    examples: Examples, encoding: Encoding, names: Sequence[str], count: int, shift: int = 0
) -> list[Outcomes]:
    """With a `shift`, each image's labels meet another's output, which shows what chance gives."""
    to_grid = ToGrid(encoding, examples.shape(encoding))
    to_grid.named_classes = len(names)
    spec = encoding.model_spec(to_grid.side, tuple(names))
    # A class that no output stands for still counts, or two specs could not be compared.
    lacking = sorted(set(examples.names).difference(map(str.casefold, names)))
    truths, found = truths_for(examples.samples, [*names, *lacking]), []
    for index, output in enumerate(examples.outputs(encoding, count).T.roll(shift, 0)):
        grid = to_grid(output).nan_to_num(0).clamp(-LARGEST_VALUE, LARGEST_VALUE).numpy()
        found.append(match(decode(grid, spec, SCORING, *examples.sizes[index]), truths[index]))
    return found


def _log_shares(values: Doubles, objects: Doubles) -> Doubles:
    """Parts that sum to the logarithm of the total. A crowded image is given less weight."""
    weighted = values / np.sqrt(np.maximum(objects, 1)) + 1e-9
    shares: Doubles = weighted / weighted.sum() + (math.log(weighted.sum()) - 1) / len(values)
    return shares


def _image_terms(prediction: Prediction, targets: Tensor) -> Doubles:
    images = zip(*(torch.split(values, 1) for values in (targets, *prediction)))
    return _bounded(np.array([yolo_loss(Prediction(*x), own).tolist() for own, *x in images]))


def _bounded(losses: Doubles) -> Doubles:
    return np.nan_to_num(losses, nan=LARGEST_VALUE).clip(max=LARGEST_VALUE)


def _term_weights(encoding: Encoding) -> Doubles:
    return np.array([SOFTMAX_HANDICAP if encoding.softmax and x == "class" else 1 for x in TERMS])


def _spread_error(prediction: Prediction, targets: Tensor) -> float:
    """Against a squashing that leaves every centre mid-cell, which costs the loss itself little."""
    present = targets[..., 0] > 0
    wanted = torch.cat([targets[present][:, 1:3], targets[present][:, 3:5].sqrt()], dim=1)
    gaps = prediction.boxes[present].std(dim=(0, 1)) - wanted.std(dim=0)
    return float(COORDINATE_WEIGHT * gaps.square().sum() * present.sum() / len(targets))


def _matched(examples: Examples, encoding: Encoding, count: int) -> tuple[Prediction, Tensor]:
    prediction, targets = predict(examples, encoding, count)
    present, known = targets[..., 0] > 0, len(examples.names)
    classes = functional.pad(prediction.classes, (0, max(known - prediction.classes.shape[3], 0)))
    sums = torch.zeros(known, classes.shape[3])
    sums.index_add_(0, targets[present][:, 5].long(), classes[present].clamp(-1, 2))
    outputs = torch.from_numpy(linear_sum_assignment(sums, maximize=True)[1])
    renumbered = torch.cat([targets[..., :5], outputs[targets[..., 5:].long()]], dim=3)
    return prediction._replace(classes=classes), renumbered
