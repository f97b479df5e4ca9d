"""Sensitivity analysis: quantizing one tensor at a time, to see how far the detections move."""

from __future__ import annotations

from typing import Iterator, Mapping, NamedTuple, Sequence

import numpy as np

from yolo_edge.graph.layers import Floats
from yolo_edge.graph.stages import Stages, Values
from yolo_edge.progress import track
from yolo_edge.quantize.ranges import Candidate
from yolo_edge.runtime.decode import boxes_and_scores
from yolo_edge.spec import INPUT_NAME, OUTPUT_NAME, ModelSpec

# A trial runs the rest of the network, and a few tensors hold most of the error. So only this many
# of the most sensitive try all their candidates, and the others keep their first.
MOST_RETRIED = 4
FEWEST_FOR_DRIFT = 500  # values in a channel; the mean of fewer is mostly noise
SMALLEST_BOX = 0.05  # of the input; moves are relative to size, and a speck's must not dominate


class Trial(NamedTuple):
    candidate: Candidate
    drift: Floats  # (channels,): the mean rounding error, which bias correction will remove
    error: float  # as `detection_error`

    def apply(self, values: Floats) -> Floats:
        return self.candidate.apply(values) - self.drift.reshape(-1, *[1] * (values.ndim - 2))


class Trials:
    def __init__(self, stages: Stages, spec: ModelSpec, images: Sequence[Floats]) -> None:
        self._stages, self._spec = stages, spec
        self._inputs = [{INPUT_NAME: image} for image in images]
        self._wanted = self._grids(self._inputs, 0)

    def choose(self, candidates: Mapping[str, Sequence[Candidate]]) -> dict[str, Trial]:
        """The best of each tensor's candidates."""
        firsts = self._run(
            {name: found[:1] for name, found in candidates.items()}, "Testing layers"
        )
        best = dict(firsts)
        worst = sorted(best, key=lambda name: -best[name].error)[:MOST_RETRIED]
        others = {name: candidates[name][1:] for name in worst}
        for name, trial in self._run(others, "Choosing ranges"):
            best[name] = min(best[name], trial, key=lambda tried: tried.error)
        return best

    def _run(
        self, candidates: Mapping[str, Sequence[Candidate]], description: str
    ) -> Iterator[tuple[str, Trial]]:
        states = self._inputs
        for stage, name in enumerate(track(self._stages.cuts, description)):
            states = [self._stages.advance(values, stage) for values in states]
            for candidate in candidates.get(name, ()):
                trial = Trial(candidate, _drift(candidate, [values[name] for values in states]), 0)
                quantized = ({**values, name: trial.apply(values[name])} for values in states)
                error = detection_error(self._grids(quantized, stage + 1), self._wanted, self._spec)
                yield name, trial._replace(error=error)

    def _grids(self, states: Iterator[Values] | Sequence[Values], first_stage: int) -> Floats:
        return np.stack([self._stages.finish(s, first_stage)[OUTPUT_NAME] for s in states])


def run_quantized(stages: Stages, trials: Mapping[str, Trial], image: Floats) -> Floats:
    """The grid, with every tensor in `trials` quantized."""
    values = {INPUT_NAME: image}
    for stage, name in enumerate(stages.cuts):
        values = stages.advance(values, stage)
        if name in trials:
            values[name] = trials[name].apply(values[name])
    return stages.finish(values, len(stages.cuts))[OUTPUT_NAME]


def detection_error(found: Floats, wanted: Floats, spec: ModelSpec) -> float:
    """What calibration minimises: the squared change in scores and boxes, relative to the scores.

    `found` and `wanted` are the grids of the same images. A box's move is measured against its own
    size and weighted by its best score, so that boxes which nobody would see do not count.
    """
    boxes, scores = _places_and_scores(found, spec)
    true_boxes, true_scores = _places_and_scores(wanted, spec)
    sizes = np.tile(np.maximum(np.abs(true_boxes[:, 2:]), SMALLEST_BOX), 2)
    moves = (boxes - true_boxes) / sizes * true_scores.max(axis=1, keepdims=True)
    change = np.square(scores - true_scores).sum() + np.square(moves).sum()
    return float(change / (np.square(true_scores).sum() + 1e-12))


def _places_and_scores(grids: Floats, spec: ModelSpec) -> tuple[Floats, Floats]:
    """(N, 4) offsets and sizes as fractions of the input, and (N, C) scores from 0 up."""
    boxes, scores = boxes_and_scores(grids, spec)
    places: Floats = boxes[:, :4].copy()
    places[:, :2] /= spec.side
    return places, scores.clip(min=0)


def _drift(candidate: Candidate, tensors: Sequence[Floats]) -> Floats:
    """Clipping is left out: it is rare, so its mean would only harm the other values."""
    if len(tensors) * tensors[0][0, 0].size < FEWEST_FOR_DRIFT:
        return np.zeros(tensors[0].shape[1], np.float32)
    errors = (
        candidate.apply(values) - candidate.apply(values, clip_only=True) for values in tensors
    )
    drift: Floats = np.mean([channel_means(error) for error in errors], axis=0)
    return drift


def channel_means(values: Floats) -> Floats:
    means: Floats = values.reshape(values.shape[1], -1).mean(axis=1)
    return means
