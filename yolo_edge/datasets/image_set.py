"""The images that a run is scored on, with a digest that tells one such set from another."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from typing import Sequence

import numpy as np

from yolo_edge.datasets.sample import Sample
from yolo_edge.media.images import image_digest
from yolo_edge.media.prefetch import prefetch


@dataclass(frozen=True)
class ImageSet:
    samples: Sequence[Sample]
    labelled: bool
    digests: list[str]  # of each image

    @classmethod
    def of(cls, samples: Sequence[Sample], labelled: bool) -> ImageSet:
        images = [sample.image for sample in samples]
        return cls(samples, labelled, list(prefetch(image_digest, images, "Reading images")))

    @property
    def fingerprint(self) -> str:
        """The same for the same images and labels, wherever they are and in whichever form."""
        digest = hashlib.sha256()
        for sample, image in zip(self.samples, self.digests):
            # Formats round differently, so boxes are cut to whole pixels where no label falls.
            boxes = np.floor(sample.boxes + 0.2071).tolist()
            flags = sample.difficult.tolist(), sample.crowd.tolist()
            labels = sorted(zip(map(str.casefold, sample.names), boxes, *flags))
            digest.update(repr((image, labels)).encode())
        return digest.hexdigest()
