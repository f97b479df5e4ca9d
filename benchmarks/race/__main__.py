"""Race yolo-edge's CPU INT8 engine against the usual recipes, frame to boxes, in one run."""

from __future__ import annotations

import argparse
import sys
import tempfile
from contextlib import ExitStack, redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any, Callable, Mapping, Sequence

import cv2
import numpy as np

from benchmarks.race.peers import PEERS, Materials, Network
from benchmarks.with_opencv import find_boxes, prepare
from yolo_edge import Detections, Detector, YoloEdgeError, build
from yolo_edge.benchmarks.latency import measure
from yolo_edge.datasets.layouts import open_dataset
from yolo_edge.datasets.sample import Sample
from yolo_edge.export import export_checkpoint
from yolo_edge.media.image_lists import list_images
from yolo_edge.media.images import read_image
from yolo_edge.metrics.average_precision import mean_ap
from yolo_edge.metrics.scoring import SCORING, truths_for
from yolo_edge.progress import reporting, say, track
from yolo_edge.runtime.decode import Thresholds
from yolo_edge.runtime.detector import DEFAULT_THRESHOLDS
from yolo_edge.runtime.frames import Frame
from yolo_edge.spec import ModelSpec

OURS, SAME_RESIZE = "yolo-edge INT8", "yolo-edge INT8, with the peers' resize"
FRAME_SIZES = ((640, 480), (1920, 1080))

Racers = Mapping[str, Callable[[Frame], Detections]]


def race(options: argparse.Namespace, folder: Path) -> dict[str, list[str]]:
    """The table's columns, by their titles."""
    dataset = open_dataset(options.data) if options.data else None
    samples = dataset.read(dataset.choose(options.split)) if dataset else []
    images = list_images(options.calib)
    export, engine = folder / "export.onnx", folder / "int8.onnx"
    spec = export_checkpoint(options.checkpoint, export).spec
    build(export, int8=True, calib=options.calib, backend="cpu", output=engine)
    engines = {OURS: engine}
    if spec.resize != "opencv":
        other = export_checkpoint(options.checkpoint, folder / "b.onnx", spec={"resize": "opencv"})
        engines[SAME_RESIZE] = folder / "b.int8.onnx"
        build(other, int8=True, calib=options.calib, backend="cpu", output=engines[SAME_RESIZE])
    networks = {}
    for name, set_up in PEERS.items():
        if not any(word.casefold() in name.casefold() for word in options.without):
            say(f"Setting up {name}")
            networks[name] = set_up(Materials(options.checkpoint, export, spec, images))

    def racers(stack: ExitStack, thresholds: Thresholds) -> Racers:
        settings: dict[str, Any] = thresholds._asdict()
        ours = {name: stack.enter_context(Detector(x, **settings)) for name, x in engines.items()}
        peers = {name: partial(_recipe, n, spec, thresholds) for name, n in networks.items()}
        return {**ours, **peers}

    columns = {"Recipe": [*engines, *networks]}
    with ExitStack() as stack:
        runners = list(racers(stack, DEFAULT_THRESHOLDS).values())
        for size in FRAME_SIZES:
            frames = [np.asarray(cv2.resize(read_image(p), size), np.uint8) for p in images[:4]]
            times = measure(runners, frames, options.turns)
            cells = [f"{taken.p50:.1f} ({taken.p50 / times[0].p50:.2f}x)" for taken in times]
            columns["{}x{}, ms".format(*size)] = cells
        if samples:
            columns["mAP"] = _scores(racers(stack, SCORING), samples, spec)
    return columns


def _recipe(network: Network, spec: ModelSpec, thresholds: Thresholds, frame: Frame) -> Detections:
    boxes, scores, class_ids = find_boxes(network(prepare(frame, spec)), spec, frame, thresholds)
    boxes[:, 2:] += boxes[:, :2]
    return Detections(boxes.clip(0, frame.shape[1::-1] * 2), scores, class_ids)


def _scores(racers: Racers, samples: Sequence[Sample], spec: ModelSpec) -> list[str]:
    truths = truths_for(samples, spec.names)
    found = (
        [run(read_image(s.image)) for s in track(samples, name)] for name, run in racers.items()
    )
    return [f"{mean_ap(detections, truths).all_point:.2f}" for detections in found]


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.race", description=__doc__)
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("--calib", type=Path, required=True, help="images for every quantizer")
    parser.add_argument("--data", type=Path, help="a labelled dataset: also measure mAP")
    parser.add_argument("--split", default="test")
    parser.add_argument("--turns", type=int, default=10, help="each is 20 frames a recipe")
    parser.add_argument("--without", nargs="+", default=[], metavar="PEER", help="part of a name")
    try:
        with tempfile.TemporaryDirectory(prefix="yolo-edge-") as folder, redirect_stdout(
            sys.stderr
        ):
            columns = race(parser.parse_args(), Path(folder))
    except YoloEdgeError as error:
        say(f"Error: {error}")
        return 2
    for row in (columns, ["---"] * len(columns), *zip(*columns.values())):
        print(f"| {' | '.join(row)} |")
    return 0


with reporting(verbose=True):
    sys.exit(main())
