"""The labelled images that specs are tried on, and the network's outputs for them."""

from __future__ import annotations

import random
from collections import defaultdict
from itertools import zip_longest
from typing import Hashable, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from yolo_edge.checkpoints.canonical import Normalise
from yolo_edge.checkpoints.encoding import Encoding
from yolo_edge.checkpoints.trial_run import output_shape
from yolo_edge.datasets.sample import Sample
from yolo_edge.errors import InputError
from yolo_edge.media.images import read_image
from yolo_edge.media.prefetch import prefetch
from yolo_edge.metrics.scoring import common_names, truths_for
from yolo_edge.models.loss import encode_targets
from yolo_edge.runtime.preprocess import float_input
from yolo_edge.runtime.resize import input_to_frame
from yolo_edge.spec import ModelSpec

MOST_IMAGES, FEWEST_IMAGES = 100, 10


class Examples:
    """`names` are the classes to go by. Objects of any other are left out."""

    def __init__(self, network: nn.Module, samples: Sequence[Sample], names: Sequence[str]) -> None:
        self.network, self.names = network, common_names(names)
        self.samples = _choose(samples, self.names)
        self.truths = truths_for(self.samples, self.names)
        self.sizes: dict[int, tuple[int, int]] = {}  # of each frame that has been read
        self._shapes: dict[tuple[int, int], tuple[int, ...]] = {}
        self._outputs: dict[Hashable, list[Tensor]] = defaultdict(list)
        self._targets: dict[Hashable, Tensor] = {}

    def __len__(self) -> int:
        return len(self.samples)

    def shape(self, encoding: Encoding) -> tuple[int, ...]:
        if encoding.size not in self._shapes:
            self._shapes[encoding.size] = output_shape(self.network, encoding.size)
        return self._shapes[encoding.size]

    def run(self, encodings: Sequence[Encoding], count: int) -> None:
        """Get each input recipe's outputs for the first `count` images, reading each image once."""
        for encoding in encodings:
            self.shape(encoding)  # which says why, if the network cannot run
        recipes = {encoding.describe_input(): encoding for encoding in encodings}
        indices = range(min(len(self._outputs[key]) for key in recipes), min(count, len(self)))
        images = [self.samples[index].image for index in indices]
        for index, frame in zip(indices, prefetch(read_image, images, "Trying input recipes")):
            self.sizes[index], resized = (frame.shape[1], frame.shape[0]), {}
            for key, encoding in recipes.items():
                if len(self._outputs[key]) == index:
                    if (fit := _fit_of(encoding)) not in resized:
                        resized[fit] = torch.from_numpy(float_input(frame, fit))
                    with torch.no_grad():  # a copy, as a forward may work in place
                        output = self.network(Normalise(encoding)(resized[fit].clone()))
                    self._outputs[key].append(output.reshape(-1).float())

    def outputs(self, encoding: Encoding, count: int) -> Tensor:
        """Flat, with a column for each of the first `count` images."""
        known = self._outputs[encoding.describe_input()]
        if len(known) < min(count, len(self)):
            self.run([encoding], count)
        return torch.stack(known[:count]).T

    def targets(self, encoding: Encoding, side: int, count: int) -> Tensor:
        """What training would have asked for. Call it after `outputs`."""
        key = fit, *_ = _fit_of(encoding), side, count
        if key not in self._targets:
            objects = []
            for index, truth in enumerate(self.truths[:count]):
                size = self.sizes[index]
                origin, gain = np.tile(np.reshape(input_to_frame(fit, *size), (2, 2)), 2)
                boxes = (truth.boxes / (size * 2)).clip(0, 1) / gain + origin
                rows = np.column_stack([boxes, truth.class_ids])
                objects.append(torch.from_numpy(rows[~truth.difficult]))
            self._targets[key] = encode_targets(objects, side)
        return self._targets[key]


def _fit_of(encoding: Encoding) -> ModelSpec:
    """A spec that says only how a frame is resized."""
    return encoding.model_spec(1, ("",), boxes=1)


def _choose(samples: Sequence[Sample], names: Sequence[str]) -> list[Sample]:
    """Taken from each class in turn, so that a rare one is seen too."""
    by_class: dict[int, list[int]] = defaultdict(list)
    for index, truth in enumerate(truths_for(samples, names)):
        for class_id in set(truth.class_ids[~truth.difficult].tolist()):
            by_class[class_id].append(index)
    shuffler = random.Random(0)
    for indices in by_class.values():
        shuffler.shuffle(indices)
    turns = (index for turn in zip_longest(*by_class.values()) for index in turn)
    chosen = [samples[index] for index in dict.fromkeys(turns) if index is not None]
    if len(chosen) < FEWEST_IMAGES:
        raise InputError(
            f"--data needs {FEWEST_IMAGES} images with objects of the model's classes to judge a "
            f"spec by, and this split has {len(chosen)}. Label more, or choose another --split."
        )
    return chosen[:MOST_IMAGES]
