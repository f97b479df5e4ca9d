"""Making the plan from the user's images. Memory does not grow with their number."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Collection, Iterator, Mapping, NamedTuple, Sequence

import numpy as np

from yolo_edge.benchmarks.agreement import compare
from yolo_edge.data.images import image_digest
from yolo_edge.errors import BuildError
from yolo_edge.graph.graph import Graph
from yolo_edge.graph.layers import Floats, layers_of
from yolo_edge.graph.stages import Stages
from yolo_edge.progress import say, track
from yolo_edge.quantize.budget import layer_costs, worth_keeping_in_fp16
from yolo_edge.quantize.exposure import Picture, find_dim, with_copies
from yolo_edge.quantize.plan import Plan, Scheme
from yolo_edge.quantize.ranges import candidates
from yolo_edge.quantize.sites import CPU, TENSORRT, Site, sites_of
from yolo_edge.quantize.spread import Extent, Spread
from yolo_edge.quantize.trials import Trial, Trials, channel_means, run_rounded
from yolo_edge.runtime.decode import decode
from yolo_edge.runtime.detections import Detections
from yolo_edge.runtime.detector import DEFAULT_THRESHOLDS
from yolo_edge.runtime.preprocess import float_input
from yolo_edge.runtime.record import Record
from yolo_edge.spec import INPUT_NAME, ModelSpec

MOST_ASIDE = 32  # for the trials, and again for the check
SHARE_ASIDE = 6  # one in this many
# With fewer dim images than this, the others already show what daylight does to the network.
DIM_SHARE = 0.5
# Trials run the rest of the network for each layer, so a deep, slow network gets fewer images.
TRIAL_PRODUCTS, FEWEST_TRIAL_IMAGES = 2e12, 6


class HeldAside(NamedTuple):
    """Images that no choice rests on, and the float graph's detections in them."""

    pictures: Sequence[Picture]
    detections: list[Detections]


def calibrate(
    graph: Graph, record: Record, images: Sequence[Path], backends: Sequence[str] = (CPU, TENSORRT)
) -> tuple[Plan, HeldAside]:
    spec, layers = record.spec, layers_of(graph)
    sites = {backend: sites_of(graph, backend) for backend in backends}
    every_site = {name: site for found in sites.values() for name, site in found.items()}
    inputs = {layer.input for layer in layers}
    stages = Stages(graph, inputs.union(every_site))
    costs = layer_costs(graph, stages.types)
    products = len(layers) * sum(cost.products for cost in costs.values())
    fitted, tried, held = _divide(images, max(int(TRIAL_PRODUCTS / products), FEWEST_TRIAL_IMAGES))

    means, spreads = _measure(stages, spec, fitted, every_site, inputs)
    trials = Trials(stages, spec, [float_input(picture.read(), spec) for picture in tried])
    wanted = _detect(stages, spec, held, {})
    schemes = {}
    for backend, found in sites.items():
        best = trials.choose(
            {n: candidates(site, spreads[n], backend) for n, site in found.items()}
        )
        errors = {name: trial.error for name, trial in best.items()}
        for name in worth_keeping_in_fp16(graph, errors, costs) if backend == TENSORRT else ():
            del best[name]
        schemes[backend] = scheme = _scheme(found, best, means)
        scheme.errors = {name: np.array(error, np.float32) for name, error in errors.items()}
        scheme.agreement = compare(_detect(stages, spec, held, best), wanted)
    digests = tuple(map(image_digest, images))
    return Plan(len(images), schemes, record.weights_sha256, digests), HeldAside(held, wanted)


def _divide(images: Sequence[Path], most_tried: int) -> tuple[Sequence[Picture], ...]:
    """Those for the histograms, the trials and the check. Too few to share out serve for all."""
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
    sites: Mapping[str, Site],
    layer_inputs: Collection[str],
) -> tuple[dict[str, Floats], dict[str, Spread]]:
    def watch(description: str) -> Iterator[tuple[str, Floats]]:
        for picture in track(images, description):
            values = {INPUT_NAME: float_input(picture.read(), spec)}
            yield INPUT_NAME, values[INPUT_NAME]
            for stage, name in enumerate(stages.cuts):
                values = stages.advance(values, stage)
                yield name, values[name]

    extents = {name: Extent(site.channels) for name, site in sites.items()}
    sums: dict[str, Any] = dict.fromkeys(layer_inputs, 0)
    for name, values in watch("Measuring channels"):
        if name in extents:
            extents[name].add(values)
        if name in sums:
            sums[name] += channel_means(values).astype(np.float64)
    if not all(np.isfinite(extent.peaks).all() for extent in extents.values()):
        raise BuildError("The float model overflows on the calibration images. Check its weights.")
    spreads = {name: Spread(extent) for name, extent in extents.items()}
    for name, values in watch("Counting values"):
        if name in spreads:
            spreads[name].add(values)
    return {name: (sum_ / len(images)).astype(np.float32) for name, sum_ in sums.items()}, spreads


def _scheme(
    sites: Mapping[str, Site], best: Mapping[str, Trial], means: Mapping[str, Floats]
) -> Scheme:
    scheme = Scheme(means=dict(means))
    for name, (choice, drift, _) in best.items():
        scheme.ranges[name] = np.array(choice.rounding[:2], np.float32)
        if pair := sites[name].pair:
            scheme.divisors[pair[0].name] = choice.divisors
        if name in means:
            divisors = np.repeat(choice.divisors, len(drift) // len(choice.divisors))
            scheme.means[name], scheme.drifts[name] = means[name] / divisors, drift / divisors
    return scheme


def _detect(
    stages: Stages, spec: ModelSpec, images: Sequence[Picture], rounded: Mapping[str, Trial]
) -> list[Detections]:
    found = []
    for frame in map(Picture.read, track(images, "Checking")):
        grid = run_rounded(stages, rounded, float_input(frame, spec))
        found.append(decode(grid, spec, DEFAULT_THRESHOLDS, frame.shape[1], frame.shape[0]))
    return found
