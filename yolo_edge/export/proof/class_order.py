"""Which output is which class."""

from __future__ import annotations

from typing import NamedTuple, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from yolo_edge.checkpoints.encoding import Encoding
from yolo_edge.checkpoints.resolve import numbered_names
from yolo_edge.export.proof.examples import Examples
from yolo_edge.export.proof.measures import predict

LEAST_SHARE = 0.02  # bounds what one misread object can count for
# In natural logarithms of odds, for each class:
USUAL_ORDER = 5.0  # how much likelier it is to be where a usual order has it
CERTAIN = 3.0  # the lead that settles it

Table = NDArray[np.float64]


class ClassOrder(NamedTuple):
    names: tuple[str, ...]
    unsure: tuple[str, ...]


def find_class_order(
    examples: Examples, encoding: Encoding, usual_orders: Sequence[Sequence[str]], images: int
) -> ClassOrder:
    """The usual order that fits best, changed only where the images clearly contradict it."""
    evidence, votes = _evidence(examples, encoding, images)
    count = evidence.shape[1]
    spelt = {name.casefold(): name for order in usual_orders[::-1] for name in order}
    unseen = [name for name in spelt if name not in examples.names]
    rows = {name: row for row, name in enumerate([*examples.names, *unseen])}
    evidence = np.vstack([evidence, np.zeros((len(unseen), count))])
    is_seen = np.append(votes, np.zeros(len(unseen))) > 0
    choices = [_assign(evidence, is_seen, [])]
    choices += [
        _assign(evidence, is_seen, [rows[name.casefold()] for name in order[:count]])
        for order in usual_orders
    ]
    _, owners = max(choices, key=lambda choice: choice[0])
    known, names = list(rows), list(numbered_names(count))
    for output, row in owners.items():
        names[output] = spelt.get(known[row], known[row])
    sure = {row for output, row in owners.items() if _lead(evidence, owners, output) >= CERTAIN}
    doubted = {*owners.values(), *map(rows.get, examples.names)} - sure
    return ClassOrder(tuple(names), tuple(spelt.get(x, x) for x in known if rows[x] in doubted))


def _evidence(examples: Examples, encoding: Encoding, images: int) -> tuple[Table, Table]:
    """For each class and output, the log odds against chance; and each class's number of images."""
    prediction, targets = predict(examples, encoding, images)
    present = targets[..., 0] > 0
    values = prediction.classes[present].numpy().clip(0, 1) + LEAST_SHARE
    odds = np.log(values / values.mean(axis=1, keepdims=True))
    class_ids = targets[present][:, 5].long().numpy()
    # A flock in one image is one vote, as it is misread all together.
    groups = present.nonzero()[:, 0].numpy() * len(examples.names) + class_ids
    weights = 1 / np.bincount(groups)[groups]
    evidence = np.zeros((len(examples.names), odds.shape[1]))
    np.add.at(evidence, class_ids, odds * weights[:, np.newaxis])
    return evidence, np.bincount(class_ids, weights, len(examples.names)).astype(np.float64)


def _assign(
    evidence: Table, is_seen: NDArray[np.bool_], usual: Sequence[int]
) -> tuple[float, dict[int, int]]:
    """How well it fits, and each output's class. `usual` has the class expected at each output."""
    bonus = np.zeros_like(evidence)
    bonus[list(usual), range(len(usual))] = USUAL_ORDER
    rows = np.flatnonzero(is_seen | bonus.any(axis=1))
    chosen, outputs = linear_sum_assignment((evidence + bonus)[rows], maximize=True)
    pairs = rows[chosen], outputs
    # An order that most of the classes leave is no guide to those that no image shows.
    kept = bonus[pairs][is_seen[pairs[0]]] > 0
    if usual and kept.mean() <= 0.5:
        return -np.inf, {}
    fit = evidence[pairs].sum() + USUAL_ORDER * kept.sum()
    return float(fit), dict(zip(outputs.tolist(), pairs[0].tolist()))


def _lead(evidence: Table, owners: dict[int, int], output: int) -> float:
    """What is lost by the best exchange of this output with another."""
    row = owners[output]
    losses = evidence[row, output] - evidence[row]
    for other, owner in owners.items():
        losses[other] += evidence[owner, other] - evidence[owner, output]
    return float(np.delete(losses, output).min(initial=np.inf))
