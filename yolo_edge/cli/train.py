"""yolo-edge train"""

import shlex
from enum import Enum
from pathlib import Path
from typing import List, Optional

import typer
from typing_extensions import Annotated

from yolo_edge import training
from yolo_edge.cli.terminal import show
from yolo_edge.training.api import OUTPUT


class Arch(str, Enum):
    yolov1 = "yolov1"
    fast_yolo = "fast-yolo"


def train(
    dataset: Annotated[
        Path, typer.Argument(help="A dataset's folder, with VOC, YOLO or COCO labels.")
    ],
    split: Annotated[
        Optional[str],
        typer.Option(
            help="The split to train on. Default: train, else trainval, else the only one."
        ),
    ] = None,
    val_split: Annotated[
        Optional[str],
        typer.Option(
            help="The split to validate on, or another dataset. Default: val, else a "
            "tenth of the training images if there are 100."
        ),
    ] = None,
    images: Annotated[
        Optional[Path],
        typer.Option(
            help="The folder of the dataset's images, if they are not in the usual place."
        ),
    ] = None,
    arch: Annotated[
        Optional[Arch],
        typer.Option(help="The network to train. Default: that of --from, else fast-yolo."),
    ] = None,
    source: Annotated[
        Optional[Path],
        typer.Option("--from", help="A checkpoint or a Darknet backbone to start from."),
    ] = None,
    cfg: Annotated[Optional[Path], typer.Option(help="The Darknet cfg file of --from.")] = None,
    class_map: Annotated[
        Optional[List[str]],
        typer.Option(
            "--map",
            metavar="NEW=OLD,...",
            help="A class of the dataset, and the classes of --from that it stands for, as in "
            "vehicle=car,bus. It may be repeated.",
        ),
    ] = None,
    epochs: Annotated[
        Optional[int],
        typer.Option(help="Passes over the images. Default: 30 when fine-tuning, else 135."),
    ] = None,
    batch: Annotated[
        Optional[int], typer.Option(help="Images in a step. Default: 8 when fine-tuning, else 16.")
    ] = None,
    lr: Annotated[
        Optional[float],
        typer.Option(
            help="The highest learning rate. Default: 0.0025 from nothing, 0.00002 when "
            "fine-tuning, and fitted to the data for new classes."
        ),
    ] = None,
    seed: Annotated[int, typer.Option(help="On the CPU, the same seed gives the same run.")] = 0,
    device: Annotated[
        Optional[str],
        typer.Option(
            metavar="cpu|N", help="The CPU, or a GPU's index. Default: the first GPU, else the CPU."
        ),
    ] = None,
    output: Annotated[
        Path, typer.Option("-o", "--output", help="The file for the last epoch's weights.")
    ] = OUTPUT,
) -> None:
    """Train or fine-tune on labelled images. After an interrupt, the same command resumes."""
    done = training.train(
        dataset,
        split=split,
        val_split=val_split,
        images=images,
        arch=arch.value if arch else None,
        from_=source,
        cfg=cfg,
        map=class_map,
        epochs=epochs,
        batch=batch,
        lr=lr,
        seed=seed,
        device=device,
        output=output,
        on_epoch=lambda epoch: show(str(epoch)),
    )
    best = f", and the best by validation mAP to {done.best}" if done.best else ""
    images_used = "validation" if done.best else "training"
    show(
        f"Wrote the last epoch to {done.path}{best}.",
        f"On {images_used} images, {done.recommended} has {done.operating_point}.",
        f"Export that file: yolo-edge export {shlex.quote(str(done.recommended))}",
    )
