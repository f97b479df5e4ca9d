"""Calibrating on the user's images. Memory does not grow with their number."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Collection, Iterator, Mapping, NamedTuple, Sequence

import numpy as np

from yolo_edge.artifact.calibration import Calibration, TargetCalibration
from yolo_edge.artifact.record import Record
from yolo_edge.errors import BuildError
from yolo_edge.graph.graph import Graph
from yolo_edge.graph.layers import Floats, layers_of
from yolo_edge.graph.stages import Stages
from yolo_edge.media.images import image_digest
from yolo_edge.metrics.agreement import compare
from yolo_edge.progress import say, track
from yolo_edge.quantize.exposure import Picture, find_dim, with_copies
from yolo_edge.quantize.histograms import ChannelHistograms, ChannelPeaks
from yolo_edge.quantize.ranges import candidates
from yolo_edge.quantize.tensors import CalibrationTarget, QuantizedTensor
from yolo_edge.quantize.trials import Trial, Trials, channel_means, run_quantized
from yolo_edge.runtime.decode import decode
from yolo_edge.runtime.detections import Detections
from yolo_edge.runtime.detector import DEFAULT_THRESHOLDS
from yolo_edge.runtime.preprocess import float_input
from yolo_edge.spec import INPUT_NAME, ModelSpec

# Images are set aside for the trials, and as many again for the check. 32 photographs give about
# 100 detections, and the histograms keep two thirds of a small set.
MOST_ASIDE = 32
SHARE_ASIDE = 6  # one image in this many
# With fewer dim images than this, the others already show what daylight does to the network.
DIM_SHARE = 0.5
# Trials run the rest of the network for each layer. So that a deep, slow network takes minutes and
# not an hour, it gets only as many images as fit in this many multiplications.
TRIAL_PRODUCTS, FEWEST_TRIAL_IMAGES = 2e12, 6


class CheckImages(NamedTuple):
    """Pictures that no choice rests on, and the float model's detections in them."""

    pictures: Sequence[Picture]
    detections: list[Detections]


def calibrate(
    graph: Graph,
    record: Record,
    images: Sequence[Path],
    targets: Sequence[CalibrationTarget],
    for_storing: bool = False,
) -> tuple[Calibration, CheckImages]:
    """`for_storing` also simulates the check, as the machine that builds will have no images."""
    spec, layers = record.spec, layers_of(graph)
    tensors = {target.name: target.quantized_tensors(graph) for target in targets}
    every_tensor = {name: one for found in tensors.values() for name, one in found.items()}
    inputs = {layer.input for layer in layers}
    stages = Stages(graph, inputs.union(every_tensor))
    products = len(layers) * sum(layer.products(stages.types) for layer in layers)
    fitted, tried, held = _divide(images, max(int(TRIAL_PRODUCTS / products), FEWEST_TRIAL_IMAGES))

    means, histograms = _measure(stages, spec, fitted, every_tensor, inputs)
    trials = Trials(stages, spec, [float_input(picture.read(), spec) for picture in tried])
    wanted = _detect(stages, spec, held, {})
    parts = {}
    for target in targets:
        own = tensors[target.name]
        best = trials.choose(
            {name: candidates(own[name], histograms[name], target.signed) for name in own}
        )
        errors = {name: trial.error for name, trial in best.items()}
        for name in target.left_in_float(graph, errors, stages.types):
            del best[name]
        parts[target.name] = part = _tables(own, best, means)
        part.errors = {name: np.array(error, np.float32) for name, error in errors.items()}
        if for_storing:
            part.agreement = compare(_detect(stages, spec, held, best), wanted)
    digests = tuple(map(image_digest, images))
    calibration = Calibration(len(images), parts, record.weights_sha256, digests)
    return calibration, CheckImages(held, wanted)


def _divide(images: Sequence[Path], most_tried: int) -> tuple[Sequence[Picture], ...]:
    """The pictures for the histograms, the trials and the check. A tiny set serves all three."""
    count = min(len(images) // SHARE_ASIDE, MOST_ASIDE)
    fitted = tried = held = images
    if count >= 2:
        aside = [images[index * len(images) // (2 * count)] for index in range(2 * count)]
        tried, held = aside[::2][:most_tried], aside[1::2]
        taken = {*tried, *held}
        fitted = [path for path in images if path not in taken] or images
    dim = find_dim(images)
    brightened = dim if sum(path in dim for path in fitted) >= DIM_SHARE * len(fitted) else set()
    if brightened:
        say(f"{len(dim)} of the images are dim or hazy, so a brightened copy of each is used too.")
    return (
        with_copies(fitted, brightened),
        with_copies(tried, brightened)[:most_tried],
        with_copies(held, dim),
    )


def _measure(
    stages: Stages,
    spec: ModelSpec,
    images: Sequence[Picture],
    tensors: Mapping[str, QuantizedTensor],
    layer_inputs: Collection[str],
) -> tuple[dict[str, Floats], dict[str, ChannelHistograms]]:
    """The mean of each layer's input by channel, and each tensor's histograms: two passes."""

    def watch(description: str) -> Iterator[tuple[str, Floats]]:
        for picture in track(images, description):
            values = {INPUT_NAME: float_input(picture.read(), spec)}
            yield INPUT_NAME, values[INPUT_NAME]
            for stage, name in enumerate(stages.cuts):
                values = stages.advance(values, stage)
                yield name, values[name]

    peaks = {name: ChannelPeaks(tensor.channels) for name, tensor in tensors.items()}
    sums: dict[str, Any] = dict.fromkeys(layer_inputs, 0)
    for name, values in watch("Measuring channels"):
        if name in peaks:
            peaks[name].add(values)
        if name in sums:
            sums[name] += channel_means(values).astype(np.float64)
    if not all(np.isfinite(found.peaks).all() for found in peaks.values()):
        raise BuildError("The float model overflows on the calibration images. Check its weights.")
    histograms = {name: ChannelHistograms(found) for name, found in peaks.items()}
    for name, values in watch("Counting values"):
        if name in histograms:
            histograms[name].add(values)
    means = {name: (total / len(images)).astype(np.float32) for name, total in sums.items()}
    return means, histograms


def _tables(
    tensors: Mapping[str, QuantizedTensor], best: Mapping[str, Trial], means: Mapping[str, Floats]
) -> TargetCalibration:
    part = TargetCalibration(means=dict(means))
    for name, (candidate, drift, _) in best.items():
        part.ranges[name] = np.array(candidate.span[:2], np.float32)
        if pair := tensors[name].pair:
            part.divisors[pair[0].name] = candidate.divisors
        if name in means:
            # After a Flatten, each channel has become several of the next layer's inputs.
            divisors = np.repeat(candidate.divisors, len(drift) // len(candidate.divisors))
            part.means[name], part.drifts[name] = means[name] / divisors, drift / divisors
    return part


def _detect(
    stages: Stages, spec: ModelSpec, images: Sequence[Picture], quantized: Mapping[str, Trial]
) -> list[Detections]:
    found = []
    for frame in map(Picture.read, track(images, "Checking")):
        grid = run_quantized(stages, quantized, float_input(frame, spec))
        found.append(decode(grid, spec, DEFAULT_THRESHOLDS, frame.shape[1], frame.shape[0]))
    return found
