"""Opening a dataset in any of its layouts, and finding its faults before any long run."""

from __future__ import annotations

from pathlib import Path
from typing import Sequence

from yolo_edge.datasets.coco import read_coco
from yolo_edge.datasets.sample import Sample
from yolo_edge.datasets.ultralytics import read_ultralytics
from yolo_edge.datasets.voc import read_voc
from yolo_edge.errors import InputError
from yolo_edge.media.images import list_images, upright_size
from yolo_edge.media.prefetch import prefetch


def read_dataset(path: Path, splits: Sequence[str], images: Path | None = None) -> list[Sample]:
    """The first of `splits` that the dataset has, in order of file name. A COCO file is one."""
    suffix = path.suffix.lower()
    if path.is_dir():
        samples = read_voc(path, splits, images)
    elif suffix == ".json":
        samples = read_coco(path, images)
    elif suffix in (".yaml", ".yml"):
        return _in_order(read_ultralytics(path, splits, images))  # which has opened its images
    else:
        raise InputError(
            f"{path} is not a dataset. Name a VOC folder, a COCO .json or an Ultralytics .yaml."
        )
    return _checked(samples)


def read_unlabelled(images: Path) -> list[Sample]:
    return _checked([Sample.unlabelled(path) for path in list_images(images)])


def _checked(samples: list[Sample]) -> list[Sample]:
    sizes = prefetch(lambda sample: upright_size(sample.image), samples, "Checking images")
    for sample, size in zip(samples, sizes):
        sample.check_against(size)
    return _in_order(samples)


def _in_order(samples: list[Sample]) -> list[Sample]:
    return sorted(samples, key=lambda sample: (sample.image.name, sample.image))
