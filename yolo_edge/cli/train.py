"""yolo-edge train"""

from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, List, Optional

import typer
from typing_extensions import Annotated

from yolo_edge.cli.terminal import show
from yolo_edge.errors import InputError, MissingSplitError, SetupError, require
from yolo_edge.files import check_outputs
from yolo_edge.progress import say

if TYPE_CHECKING:
    from yolo_edge.data.dataset import Sample


class Arch(str, Enum):
    yolov1 = "yolov1"
    fast_yolo = "fast-yolo"


def train(
    dataset: Annotated[Path, typer.Argument(help="A VOC folder, COCO JSON or Ultralytics YAML.")],
    split: Annotated[Optional[str], typer.Option(help="Default: train, else trainval.")] = None,
    val_split: Annotated[
        Optional[str], typer.Option(help="Default: val, if there is one. For COCO, another JSON.")
    ] = None,
    images: Annotated[Optional[Path], typer.Option(help="Where the dataset's images are.")] = None,
    arch: Annotated[
        Optional[Arch], typer.Option(help="Default: that of --from, else fast-yolo.")
    ] = None,
    source: Annotated[
        Optional[Path],
        typer.Option("--from", help="A checkpoint or Darknet backbone to start from."),
    ] = None,
    cfg: Annotated[Optional[Path], typer.Option(help="The Darknet cfg of --from.")] = None,
    epochs: Annotated[
        Optional[int], typer.Option(min=1, help="Default: 30 to fine-tune, else 135.")
    ] = None,
    batch: Annotated[Optional[int], typer.Option(min=1, help="Default: 8, else 16.")] = None,
    lr: Annotated[Optional[float], typer.Option(help="The highest learning rate.")] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32, help="Repeats a run on the CPU.")] = 0,
    device: Annotated[
        Optional[str], typer.Option(metavar="cpu|N", help="Default: the first GPU, else the CPU.")
    ] = None,
    output: Annotated[Path, typer.Option("-o", "--output", help="The last epoch.")] = Path(
        "trained.pt"
    ),
) -> None:
    """Train or fine-tune on labelled images. The same command again resumes after an interrupt."""
    torch = require("torch", "export")
    from yolo_edge.benchmarks.accuracy import check_classes
    from yolo_edge.data.dataset import files_of
    from yolo_edge.data.datasets import read_dataset
    from yolo_edge.training.loop import Trainer
    from yolo_edge.training.outputs import Outputs
    from yolo_edge.training.recipe import FINE_TUNING, FROM_NOTHING
    from yolo_edge.training.start import classes_of, open_start

    if lr is not None and not lr > 0:
        raise InputError(f"--lr is {lr}; it must be above 0.")
    if cfg and not source:
        raise InputError("--cfg describes the weights in --from. Give both, or choose with --arch.")
    gpus = [str(index) for index in range(torch.cuda.device_count())]
    device = device or next(iter(gpus), "cpu")
    if device not in ("cpu", *gpus):
        raise SetupError(f"--device is {device!r}; torch can use {', '.join(['cpu', *gpus])}.")
    outputs = Outputs(output)
    check_outputs(outputs.paths, (source, cfg, dataset))
    samples = read_dataset(dataset, (split,) if split else ("train", "trainval"), images)
    validation = _validation(dataset, val_split, images)
    check_outputs(outputs.paths, files_of([*samples, *validation]))
    torch.manual_seed(seed)
    start = open_start(classes_of(samples), arch.value if arch else None, source, cfg)
    if validation:
        check_classes(validation, start.spec.names)
        if shared := len({one.image for one in samples} & {one.image for one in validation}):
            say(f"{shared} validation images are trained on too, which flatters their mAP.")
    usual = FINE_TUNING if start.is_trained else FROM_NOTHING
    recipe = usual._replace(
        epochs=epochs or usual.epochs, batch=batch or usual.batch, rate=lr or usual.rate
    )
    where = torch.device("cpu" if device == "cpu" else f"cuda:{device}")
    say(f"Training {start.spec.classes} classes on {len(samples)} images, on {where}.")
    try:
        Trainer(start, recipe, where, seed).run(samples, validation, outputs)
    except torch.OutOfMemoryError as error:
        raise SetupError("The GPU is out of memory. Train with a smaller --batch.") from error
    show(
        f"Wrote {outputs.last}" + (f", and the best epoch as {outputs.best}" if validation else "")
    )


def _validation(dataset: Path, split: Optional[str], images: Optional[Path]) -> "List[Sample]":
    from yolo_edge.data.datasets import read_dataset

    if dataset.suffix.lower() == ".json":
        return read_dataset(Path(split), (), images) if split else []
    try:
        return read_dataset(dataset, (split or "val",), images)
    except MissingSplitError:
        if split:
            raise
        return []
