"""Guessing where each field is in an output: the grid, the layout and the order.

There are thousands of orders, but a field can stand in only a few dozen places. Each place is
scored once, by how well its values follow the labels, whatever squashing they still need.
"""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import permutations, product
from typing import Any, Iterator, Mapping, Tuple

import torch
from torch import Tensor

from yolo_edge.checkpoints.canonical import PARTS, grid_of, positions
from yolo_edge.checkpoints.encoding import BOX_FIELDS, CLASSES, LAYOUTS, Encoding
from yolo_edge.errors import ModelError
from yolo_edge.export.proof.examples import Examples

MOST_BOXES = 5
Order = Tuple[str, ...]


def likely_arrangements(
    examples: Examples, base: Encoding, fixed: Mapping[str, Any], count: int, keep: int
) -> list[Encoding]:
    """The best `keep` for each size of grid and number of boxes, on the first `count` images."""
    outputs, shape = examples.outputs(base, count), examples.shape(base)
    orders, places, place_ids = _order_table(fixed.get("order"))
    ranked: dict[tuple[int, int], list[tuple[float, Encoding]]] = {}
    for grid in _grids(base, shape, fixed):
        side, classes = grid_of(shape, grid)
        indices = _indices(grid.layout, side, grid.boxes, classes, places)
        scores = _place_scores(outputs, indices, examples.targets(base, side, count))
        totals = scores[place_ids, torch.arange(len(BOX_FIELDS))].sum(1).round(decimals=4)
        values, best = totals.sort(descending=True, stable=True)
        # Orders that are written differently may read the same values. The plainest comes first.
        distinct = {
            total: orders[n] for total, n in zip(values.tolist()[::-1], best.tolist()[::-1])
        }
        ranked.setdefault((side, grid.boxes), []).extend(
            (total, replace(grid, order=order)) for total, order in list(distinct.items())[-keep:]
        )
    best_first = (sorted(found, key=lambda entry: -entry[0]) for found in ranked.values())
    return [encoding for found in best_first for _, encoding in found[:keep]]


def _grids(base: Encoding, shape: tuple[int, ...], fixed: Mapping[str, Any]) -> Iterator[Encoding]:
    total = math.prod(shape)
    sides = [side for side in range(2, math.isqrt(total) + 1) if total % side**2 == 0]
    options: dict[str, Any] = {
        "side": [side for side in sides if shape.count(side) > 1] or sides,
        "boxes": range(1, MOST_BOXES + 1),
        "layout": LAYOUTS,
    }
    for values in product(*([fixed[key]] if key in fixed else options[key] for key in options)):
        with suppress(ModelError):
            side, classes = grid_of(shape, grid := replace(base, **dict(zip(options, values))))
            grid.model_spec(side, ("",) * classes)  # which holds the limits
            yield grid


@lru_cache(maxsize=2)
def _order_table(only: Order | None) -> tuple[list[Order], tuple[tuple[Order, str], ...], Tensor]:
    """Every order; an order and a field that stand for each place; and each order's five places."""
    orders = [only] if only else sorted(_every_order(), key=len)
    places: dict[tuple[object, ...], tuple[int, tuple[Order, str]]] = {}
    place_ids = []
    for order in orders:
        row, before = {}, ""
        for group in order:
            for index, field in enumerate(group if group != CLASSES else ""):
                key = len(before), CLASSES in before, len(group), index
                row[field] = places.setdefault(key, (len(places), (order, field)))[0]
            before += group
        place_ids.append([row[field] for field in BOX_FIELDS])
    return orders, tuple(example for _, example in places.values()), torch.tensor(place_ids)


def _every_order() -> Iterator[Order]:
    for fields, gaps in product(permutations(BOX_FIELDS), product(("", " "), repeat=4)):
        groups = "".join(field + gap for field, gap in zip(fields, (*gaps, ""))).split()
        for index in range(len(groups) + 1):
            yield (*groups[:index], CLASSES, *groups[index:])


@lru_cache(maxsize=128)
def _indices(
    layout: str, side: int, boxes: int, classes: int, places: tuple[tuple[Order, str], ...]
) -> Tensor:
    """(places, cells, boxes)"""
    found = []
    for order, field in places:
        parts = positions(layout, order, side, boxes, classes)
        found.append(torch.cat([parts[part] for part in PARTS], 2)[..., BOX_FIELDS.index(field)])
    return torch.stack(found)


def _place_scores(outputs: Tensor, indices: Tensor, targets: Tensor) -> Tensor:
    """For each place and field, the correlation with the labels, averaged over a cell's boxes."""
    cells = targets.flatten(1, 2).transpose(0, 1)  # (cells, images, 6)
    is_object = cells[..., 0]
    cell, image = is_object.nonzero(as_tuple=True)
    at_objects = outputs[indices[:, cell], image[:, None]].transpose(1, 2)
    geometry = _unit(at_objects) @ _unit(cells[cell, image, 1:5].T).T
    everywhere = outputs[indices.transpose(1, 2)].flatten(2)
    confidence = _unit(everywhere) @ _unit(is_object.flatten())
    return torch.cat([geometry, confidence[..., None]], 2).mean(1).nan_to_num(-1)


def _unit(values: Tensor) -> Tensor:
    return torch.nn.functional.normalize(values - values.mean(-1, keepdim=True), dim=-1)
