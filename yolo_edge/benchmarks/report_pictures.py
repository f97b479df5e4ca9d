"""For the report: the images on which a model differs most from its reference."""

from __future__ import annotations

import base64
import io
from pathlib import Path
from typing import Iterator, NamedTuple

import numpy as np
from PIL import Image

from yolo_edge.benchmarks.results import ModelResult
from yolo_edge.datasets.image_set import ImageSet
from yolo_edge.media.images import read_image
from yolo_edge.metrics.agreement import disagreement, unmatched
from yolo_edge.runtime.detections import Detection

SHOWN_IMAGES, PICTURE_SIDE = 6, 640
MOST_MARKS = 9
TAG = 0.07  # the side of a mark's numbered square, as a share of the picture's width


class Mark(NamedTuple):
    """A detection that only one side has. Its words go under the picture, where they fit."""

    is_lost: bool  # by the model; otherwise it is extra
    detection: Detection
    tag: tuple[float, float]


class Picture(NamedTuple):
    path: Path
    size: tuple[int, int]
    jpeg: str
    labelled: list[list[float]]
    marks: list[Mark]
    unmarked: int


def disputed_pictures(result: ModelResult, scored: ImageSet) -> Iterator[Picture]:
    if result.compared is None:
        return
    pairs = list(zip(*result.compared))
    amounts = np.array([disagreement(found, wanted) for found, wanted in pairs])
    for index in np.argsort(-amounts, kind="stable")[: min(SHOWN_IMAGES, (amounts > 0).sum())]:
        sample, sides = scored.samples[index], unmatched(*pairs[index])
        picture, encoded = Image.fromarray(read_image(sample.image)[..., ::-1]), io.BytesIO()
        size = picture.size
        picture.thumbnail((PICTURE_SIDE, PICTURE_SIDE))
        picture.save(encoded, "JPEG", quality=80)
        differing = [(bool(is_lost), one) for is_lost, side in enumerate(sides) for one in side]
        marks: list[Mark] = []
        for is_lost, one in sorted(differing, key=lambda pair: -pair[1].score)[:MOST_MARKS]:
            marks.append(Mark(is_lost, one, free_place(one.box, [x.tag for x in marks], size)))
        jpeg, rest = base64.b64encode(encoded.getvalue()).decode(), len(differing) - len(marks)
        yield Picture(sample.image, size, jpeg, sample.boxes.tolist(), marks, rest)


def free_place(
    box: list[float], taken: list[tuple[float, float]], size: tuple[int, int]
) -> tuple[float, float]:
    """Where a tag covers no other: above the box's corner, or else as near to there as can be."""
    side = TAG * size[0]
    wanted = box[0], box[1] - side
    steps = side * (np.indices((2 * MOST_MARKS + 1,) * 2).reshape(2, -1).T - MOST_MARKS)
    places = (wanted + steps).clip(0, np.maximum(np.subtract(size, side), 0))
    gaps = np.abs(places[:, np.newaxis] - np.reshape(taken, (-1, 2))).max(axis=2)
    covers = (gaps < 0.999 * side).any(axis=1)
    x, y = places[np.lexsort([np.abs(places - wanted).sum(axis=1), covers])[0]].tolist()
    return x, y
