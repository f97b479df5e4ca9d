"""Labelled images as batches, with the paper's augmentation."""

from __future__ import annotations

from typing import Iterator, Sequence

import cv2
import numpy as np
import torch
from torch import Tensor

from yolo_edge.datasets.sample import Sample
from yolo_edge.media.images import read_image
from yolo_edge.media.prefetch import prefetch
from yolo_edge.metrics.average_precision import Doubles
from yolo_edge.metrics.scoring import truths_for
from yolo_edge.models.loss import encode_targets
from yolo_edge.runtime.frames import Frame
from yolo_edge.runtime.preprocess import float_input
from yolo_edge.spec import ModelSpec
from yolo_edge.training.recipe import Recipe

JITTER = 0.2  # of the image's size, for each edge: so both scale and position change
COLOUR_GAIN = 1.5  # the most, for exposure and for saturation
LEAST_VISIBLE = 0.25  # of an object's area
BORDER = (127, 127, 127)


class Examples:
    def __init__(
        self, samples: Sequence[Sample], spec: ModelSpec, recipe: Recipe, seed: int
    ) -> None:
        self._samples, self._spec, self._seed = samples, spec, seed
        self._truths = truths_for(samples, spec.names)
        self.steps = -(-len(samples) // recipe.batch)
        self._augmented = recipe.augmented

    def epoch(self, number: int, title: str = "") -> Iterator[tuple[Tensor, Tensor]]:
        """Images and targets, which depend only on the seed and `number`."""
        order = np.random.default_rng([self._seed, number]).permutation(len(self._samples))
        batches = [indices.tolist() for indices in np.array_split(order, self.steps)]
        return prefetch(
            lambda batch: self._load(batch, number), batches, title or f"Epoch {number + 1}"
        )

    def _load(self, indices: list[int], epoch: int) -> tuple[Tensor, Tensor]:
        images, objects = [], []
        for index in indices:
            boxes, class_ids, difficult, _ = self._truths[index]
            rng = np.random.default_rng([self._seed, epoch, index + 1])
            strength = float(rng.random() < self._augmented)
            frame = read_image(self._samples[index].image)
            frame, boxes, visible = jitter(frame, boxes, rng, strength * JITTER)
            images.append(float_input(recolour(frame, rng) if strength else frame, self._spec))
            objects.append(torch.tensor(np.column_stack([boxes, class_ids])[visible & ~difficult]))
        return torch.from_numpy(np.concatenate(images)), encode_targets(objects, self._spec.side)


def jitter(
    frame: Frame, boxes: Doubles, rng: np.random.Generator, most: float = JITTER
) -> tuple[Frame, Doubles, np.typing.NDArray[np.bool_]]:
    """A random window, the boxes as fractions of it, and which of them are still in view."""
    size = np.array(frame.shape[1::-1])
    start, end = (rng.uniform(-most, most, (2, 2)) * size + [(0, 0), size]).round()
    extent = np.maximum(end - start, 1).astype(int)
    shift = np.column_stack([np.eye(2), -start])
    window = cv2.warpAffine(
        frame, shift, extent.tolist(), None, cv2.INTER_NEAREST, borderValue=BORDER
    )
    moved = (boxes.reshape(-1, 2, 2) - start) / extent
    inside = moved.clip(0, 1)
    whole, seen = (np.diff(corners, axis=1).prod(axis=(1, 2)) for corners in (moved, inside))
    return np.asarray(window, np.uint8), inside.reshape(-1, 4), seen > LEAST_VISIBLE * whole


def recolour(frame: Frame, rng: np.random.Generator) -> Frame:
    gains = [1, *COLOUR_GAIN ** rng.uniform(-1, 1, 2)]
    table = np.outer(np.arange(256), gains).clip(0, 255).round().astype(np.uint8)
    hsv = cv2.LUT(cv2.cvtColor(frame, cv2.COLOR_BGR2HSV), table[np.newaxis])
    return np.asarray(cv2.cvtColor(hsv, cv2.COLOR_HSV2BGR), np.uint8)
