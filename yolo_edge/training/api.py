"""`yolo_edge.train`: its options and their defaults. Importing this is quick."""

from __future__ import annotations

import numbers
import os
from dataclasses import replace
from pathlib import Path
from typing import Callable

from rich.text import Text

from yolo_edge.datasets.class_map import GivenMap, parse_class_map
from yolo_edge.errors import InputError, require
from yolo_edge.files import PathLike, optional_path
from yolo_edge.progress import reporting, say
from yolo_edge.runtime.selection import whole_number
from yolo_edge.training.results import Epoch, TrainResult

ARCH_NAMES = ("yolov1", "fast-yolo")
OUTPUT = Path("trained.pt")
LARGEST_SEED = 2**32


def train(
    dataset: PathLike,
    *,
    split: str | None = None,
    val_split: PathLike | None = None,
    images: PathLike | None = None,
    arch: str | None = None,
    from_: PathLike | None = None,
    cfg: PathLike | None = None,
    map: GivenMap = None,
    epochs: int | None = None,
    batch: int | None = None,
    lr: float | None = None,
    seed: int = 0,
    device: str | int | None = None,
    output: PathLike = OUTPUT,
    on_epoch: Callable[[Epoch], object] | None = None,
    verbose: bool = False,
) -> TrainResult:
    """Train or fine-tune on labelled images. After an interrupt, the same call resumes the run.

    >>> trained = train("data.yaml", from_="ckpt.pt", epochs=10)

    Args:
        dataset: its folder, or a description file in it.
        split: by default "train", or else "trainval", or else the only one.
        val_split: by default "val", or else a tenth of the training images if there are 100.
            It may also be the path of another dataset.
        images: where the dataset's images are.
        arch: "yolov1" or "fast-yolo". By default that of `from_`, or else "fast-yolo".
        from_: a checkpoint or a Darknet backbone to start from; the command's `--from`.
        cfg: the Darknet cfg of `from_`.
        map: for a class of the dataset, the classes of `from_` that it stands for, as in
            {"vehicle": ["car", "bus"]}. Other new classes start as a fitted mix of the old ones.
        epochs: by default 30 when fine-tuning, or else 135.
        batch: images in a step. By default 8 when fine-tuning, or else 16.
        lr: the highest learning rate.
        seed: the same seed repeats a run on the CPU.
        device: "cpu" or a GPU's index. By default the first GPU, or else the CPU.
        output: where the last epoch's checkpoint goes.
        on_epoch: is called after each epoch, once its checkpoints are written.
        verbose: show progress, remarks and each epoch on stderr.
    """
    if lr is not None and not (isinstance(lr, numbers.Real) and lr > 0):
        raise InputError(f"--lr is {lr!r}; it must be above 0.")
    if cfg and not from_:
        raise InputError("--cfg describes the weights in --from. Give both, or choose with --arch.")
    if arch not in (None, *ARCH_NAMES):
        raise InputError(f"--arch is {arch!r}; it must be one of {', '.join(ARCH_NAMES)}.")
    if whole_number("--seed", seed, least=0) > LARGEST_SEED:
        raise InputError(f"--seed is {seed}; it must be at most {LARGEST_SEED:,}.")
    counts = (("epochs", epochs), ("batch", batch))
    changes = {name: whole_number(f"--{name}", n) for name, n in counts if n is not None}
    require("torch", "export")
    from yolo_edge.training.pipeline import Request, run_training

    request = Request(
        dataset=Path(dataset),
        split=split,
        val_split=None if val_split is None else os.fspath(val_split),
        images=optional_path(images),
        arch=arch,
        source=optional_path(from_),
        cfg=optional_path(cfg),
        class_map=parse_class_map(map),
        recipe_changes={**changes, **({} if lr is None else {"rate": lr})},
        seed=int(seed),
        device=None if device is None else str(device),
        output=Path(output),
    )
    with reporting(verbose) as notes:
        result = run_training(request, on_epoch or (lambda epoch: say(Text(str(epoch)))))
    return replace(result, notes=tuple(notes))
