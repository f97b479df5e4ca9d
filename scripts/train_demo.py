"""Train the demo's toy model on generated scenes, and write it into the package.

Usage: python scripts/train_demo.py
"""

from __future__ import annotations

import cv2
import numpy as np
import torch
from torch import Tensor

from yolo_edge.data.scenes import SHAPE_NAMES, SHAPES_CHECKPOINT, make_scene
from yolo_edge.models.architecture import Architecture, Convolution, Layer, MaxPool
from yolo_edge.models.checkpoint import save_checkpoint, spec_for
from yolo_edge.models.loss import encode_targets, yolo_loss
from yolo_edge.models.network import Network
from yolo_edge.models.zoo import detector

STEPS = 6000
BATCH = 32
FIRST_SEED = 1_000_000  # the demo, the probes and the tests use small seeds
SCENE_SIZES = ((192, 144), (224, 126), (160, 160))


def toy_architecture() -> Architecture:
    """Fast YOLO's shape at a tenth of its width, on a 4x4 grid."""
    body: list[Layer] = []
    for filters in (16, 24, 32, 64, 96):
        body += [Convolution(filters, 3, padding=1, batch_norm=True), MaxPool()]
    body += [Convolution(96, 3, padding=1, batch_norm=True), Convolution(32, 1, batch_norm=True)]
    return detector(body, side=4, boxes=2, classes=len(SHAPE_NAMES), pixels_per_cell=32)


def make_batch(step: int, architecture: Architecture) -> tuple[Tensor, Tensor]:
    frames, objects = [], []
    for seed in range(FIRST_SEED + step * BATCH, FIRST_SEED + (step + 1) * BATCH):
        size = SCENE_SIZES[seed % len(SCENE_SIZES)]
        scene = make_scene(seed, *size)
        frames.append(cv2.resize(scene.frame, (architecture.width, architecture.height))[..., ::-1])
        objects.append(torch.tensor(np.column_stack([scene.boxes / (size * 2), scene.class_ids])))
    images = torch.from_numpy(np.stack(frames)).permute(0, 3, 1, 2) / 255
    return images, encode_targets(objects, architecture.side)


def main() -> None:
    torch.manual_seed(0)
    architecture = toy_architecture()
    network = Network(architecture)
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 3e-3, STEPS, pct_start=0.1)
    for step in range(STEPS):
        images, targets = make_batch(step, architecture)
        loss = yolo_loss(network.predict(images), targets)
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        optimizer.step()
        schedule.step()
        if step % 250 == 0:
            print(f"step {step}: loss {loss.item():.3f}", flush=True)
    save_checkpoint(network, spec_for(architecture, SHAPE_NAMES, "opencv"), SHAPES_CHECKPOINT)


if __name__ == "__main__":
    main()
