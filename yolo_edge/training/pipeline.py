"""Setting up a run: the device, the data, the first weights and the recipe."""

from __future__ import annotations

from dataclasses import dataclass
from os.path import exists
from pathlib import Path
from typing import Any, Callable

import torch

from yolo_edge.datasets.class_map import ClassMap, check_against_dataset
from yolo_edge.datasets.dataset import TRAINING_SPLITS
from yolo_edge.datasets.layouts import open_dataset
from yolo_edge.datasets.sample import Sample, classes_of
from yolo_edge.errors import Faults, InputError, SetupError
from yolo_edge.files import check_outputs
from yolo_edge.metrics.scoring import check_classes
from yolo_edge.progress import say
from yolo_edge.training.initial_model import open_initial_model
from yolo_edge.training.loop import Trainer
from yolo_edge.training.new_classes import shared_rate
from yolo_edge.training.outputs import Outputs
from yolo_edge.training.recipe import FINE_TUNING, FROM_NOTHING
from yolo_edge.training.results import Epoch, TrainResult
from yolo_edge.training.validation import FEWEST_TO_SHARE, hold_back


@dataclass(frozen=True)
class Request:
    """`train`'s options, checked."""

    dataset: Path
    split: str | None
    val_split: str | None
    images: Path | None
    arch: str | None
    source: Path | None
    cfg: Path | None
    class_map: ClassMap
    recipe_changes: dict[str, Any]  # by the fields of `Recipe`
    seed: int
    device: str | None
    output: Path


def run_training(request: Request, on_epoch: Callable[[Epoch], object]) -> TrainResult:
    device, outputs = _device(request.device), Outputs(request.output)
    check_outputs(outputs.paths, (request.source, request.cfg, request.dataset))
    samples, validation = _read_splits(request, outputs)
    names, has_few_images = classes_of(samples), len(samples) < FEWEST_TO_SHARE
    check_against_dataset(request.class_map, names)
    if not validation:
        samples, validation = hold_back(samples, request.seed)
    # The caller's own random numbers go on as if this had not run.
    with torch.random.fork_rng(devices=[device.index] if device.type == "cuda" else []):
        torch.manual_seed(request.seed)
        origin = request.arch, request.source, request.cfg
        model = open_initial_model(names, *origin, samples, request.class_map)
        if request.class_map and not model.is_trained:
            raise InputError("--map names a detector's classes. Give that detector with --from.")
        if validation:
            check_classes(validation, model.spec.names)
            if shared := len({one.image for one in samples} & {one.image for one in validation}):
                say(f"{shared} validation images are trained on too, so their mAP is too high.")
        recipe = FINE_TUNING if model.is_trained else FROM_NOTHING
        if model.row_rates is not None:
            recipe = recipe._replace(rate=shared_rate(model.row_rates, has_few_images))
        recipe = recipe._replace(**request.recipe_changes)
        say(f"Training {model.spec.classes} classes on {len(samples)} images, on {device}.")
        try:
            trainer = Trainer(model, recipe, device, request.seed)
            return trainer.run(samples, validation, outputs, on_epoch)
        except torch.OutOfMemoryError as error:
            raise SetupError("The GPU is out of memory. Train with a smaller --batch.") from error


def _device(name: str | None) -> torch.device:
    gpus = [str(index) for index in range(torch.cuda.device_count())]
    name = name or next(iter(gpus), "cpu")
    if name not in ("cpu", *gpus):
        raise SetupError(f"--device is {name!r}; torch can use {', '.join(['cpu', *gpus])}.")
    return torch.device("cpu" if name == "cpu" else f"cuda:{name}")


def _read_splits(request: Request, outputs: Outputs) -> tuple[list[Sample], list[Sample]]:
    """For training and for validation. What is wrong with either is reported together."""
    dataset = other = open_dataset(request.dataset, request.images)
    split, name = dataset.choose(request.split, TRAINING_SPLITS), request.val_split
    if name is None:
        val_split = dataset.find("val")
        if val_split == split and len(dataset.splits) == 1:
            val_split = None
    elif dataset.is_one_split or (dataset.find(name) is None and exists(name)):  # noqa: PTH110
        other = open_dataset(Path(name), request.images)
        val_split = other.choose(None, ("val",))
    else:
        val_split = dataset.choose(name)
    samples, validation = [], []
    with Faults() as faults:
        with faults.noting():
            samples = dataset.read(split)
        with faults.noting():
            validation = other.read(val_split) if val_split else []
    check_outputs(outputs.paths, [*dataset.files(samples), *other.files(validation)])
    return samples, validation
