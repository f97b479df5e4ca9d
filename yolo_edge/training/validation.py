"""The images that a run is judged on, and a network's score on them."""

from __future__ import annotations

from typing import NamedTuple, Sequence

import numpy as np
import torch
from torch import nn

from yolo_edge.datasets.sample import Sample
from yolo_edge.media.images import read_image
from yolo_edge.media.prefetch import prefetch
from yolo_edge.metrics.average_precision import match, mean_ap
from yolo_edge.metrics.operating_point import OperatingPoint, tradeoffs
from yolo_edge.metrics.scoring import SCORING, truths_for
from yolo_edge.progress import say
from yolo_edge.runtime.decode import decode
from yolo_edge.runtime.detector import DEFAULT_CONF, DEFAULT_THRESHOLDS
from yolo_edge.runtime.preprocess import float_input
from yolo_edge.spec import ModelSpec

FEWEST_TO_SHARE = 100  # images; a tenth of fewer would choose an epoch by chance


class Score(NamedTuple):
    map: float
    point: OperatingPoint


def hold_back(samples: list[Sample], seed: int) -> tuple[list[Sample], list[Sample]]:
    """Those to train on, and those to validate on."""
    if len(samples) < FEWEST_TO_SHARE:
        say(f"There is no validation split, and under {FEWEST_TO_SHARE} images to take one from.")
        return samples, []
    order = np.random.default_rng(seed).permutation(len(samples)).tolist()
    held = set(order[: len(samples) // 10])
    parts = [[x for n, x in enumerate(samples) if (n in held) == side] for side in (False, True)]
    if any(all(sample.difficult.all() for sample in part) for part in parts):
        say("There is no validation split, and too few images have objects to take one from.")
        return samples, []
    say(f"There is no validation split, so {len(held)} of the {len(samples)} images are held back.")
    return parts[0], parts[1]


@torch.no_grad()
def score(
    grid_of: nn.Module, spec: ModelSpec, samples: Sequence[Sample], device: torch.device
) -> Score:
    grid_of.eval()
    truths, found, working = truths_for(samples, spec.names), [], []
    for frame in prefetch(read_image, [sample.image for sample in samples], "Validating"):
        grid = grid_of(torch.from_numpy(float_input(frame, spec)).to(device))
        grid, size = grid.nan_to_num().cpu().numpy(), (frame.shape[1], frame.shape[0])
        found.append(decode(grid, spec, SCORING, *size))
        working.append(decode(grid, spec, DEFAULT_THRESHOLDS, *size))
    point = tradeoffs(list(map(match, working, truths)), DEFAULT_CONF).overall.point
    return Score(mean_ap(found, truths).all_point, point)
