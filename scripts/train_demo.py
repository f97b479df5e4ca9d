"""Train the demo's toy model on generated scenes, and write it into the package.

It takes about 15 minutes. Another kind of processor gives slightly different weights.

Usage: python scripts/train_demo.py [OUTPUT.pt]
"""

from __future__ import annotations

import sys
import tempfile
from pathlib import Path

import torch

from yolo_edge.datasets.layouts import read_dataset
from yolo_edge.demo.dataset import SHAPES_CHECKPOINT, write_split
from yolo_edge.media.scenes import SHAPE_NAMES
from yolo_edge.models.architecture import Architecture, Convolution, Layer, MaxPool
from yolo_edge.models.zoo import detector
from yolo_edge.training.initial_model import from_nothing
from yolo_edge.training.loop import Trainer
from yolo_edge.training.outputs import Outputs
from yolo_edge.training.recipe import FROM_NOTHING

SEEDS = range(1_000_000, 1_010_000)  # the demo, the probes and the tests use small ones
# The scenes are already random, so more of them teach more than augmenting a few would.
RECIPE = FROM_NOTHING._replace(epochs=14, augmented=0, rate=0.01)


def toy_architecture() -> Architecture:
    """Fast YOLO's shape at a tenth of its width, on a 4x4 grid."""
    body: list[Layer] = []
    for filters in (16, 24, 32, 64, 96):
        body += [Convolution(filters, 3, padding=1, batch_norm=True), MaxPool()]
    body += [Convolution(96, 3, padding=1, batch_norm=True), Convolution(32, 1, batch_norm=True)]
    return detector(body, side=4, boxes=2, classes=len(SHAPE_NAMES), pixels_per_cell=32)


def main(output: Path) -> None:
    torch.set_num_threads(1)  # the order of the sums, and so the weights, depend on it
    torch.manual_seed(0)
    model = from_nothing(toy_architecture(), SHAPE_NAMES)
    trainer = Trainer(model, RECIPE, torch.device("cpu"), seed=0)
    with tempfile.TemporaryDirectory() as folder:
        write_split(Path(folder), "train", SEEDS)
        trainer.run(read_dataset(Path(folder), ["train"]), [], Outputs(output), print)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else SHAPES_CHECKPOINT)
