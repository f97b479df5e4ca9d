"""Watching the float graph on the user's images, in two passes that keep no image."""

from __future__ import annotations

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any, Iterator, Sequence

import numpy as np
from onnx import TensorProto, helper

from yolo_edge.data.images import read_image
from yolo_edge.errors import BuildError
from yolo_edge.graph.graph import Graph
from yolo_edge.graph.layers import Floats, layers_of
from yolo_edge.graph.storage import save_graph
from yolo_edge.progress import track
from yolo_edge.quantize.equalise import choose_divisors, layer_pairs
from yolo_edge.quantize.plan import Plan
from yolo_edge.quantize.ranges import Histogram
from yolo_edge.runtime.preprocess import float_input
from yolo_edge.runtime.session import open_session
from yolo_edge.spec import INPUT_NAME, ModelSpec


def calibrate(graph: Graph, spec: ModelSpec, images: Sequence[Path], scratch: Path) -> Plan:
    """A copy of the graph passes through the folder `scratch`; the system's may be in RAM."""
    layers = layers_of(graph)
    slopes = {layer.input: 1.0 for layer in layers}
    slopes.update({layer.tail_output(): layer.negative_slope() for layer in layers[:-1]})
    observer = _Observer(graph, spec, list(slopes), scratch)

    peaks: dict[str, Floats] = {}
    sums: dict[str, Any] = {}
    for name, values in observer.watch(images, "Measuring channels"):
        peaks[name] = np.maximum(np.abs(values).max(axis=1), peaks.get(name, 0))
        sums[name] = sums.get(name, 0) + values.mean(axis=1).astype(np.float64)
    if not all(np.isfinite(peak).all() for peak in peaks.values()):
        raise BuildError("The float model overflows on the calibration images. Check its weights.")

    divisors = choose_divisors(graph, peaks)
    gains = {name: np.ones_like(peak) for name, peak in peaks.items()}
    for layer, following in layer_pairs(graph):
        divisor = divisors[layer.name]
        gains[following.input] /= np.repeat(divisor, len(peaks[following.input]) // len(divisor))

    histograms = {name: Histogram(float((peaks[name] * gains[name]).max())) for name in peaks}
    for name, values in observer.watch(images, "Choosing ranges"):
        histograms[name].add(values * gains[name][:, np.newaxis])

    return Plan(
        image_count=len(images),
        divisors=divisors,
        means={name: (sums[name] / len(images) * gains[name]).astype(np.float32) for name in sums},
        signed_limits={name: seen.signed_limit() for name, seen in histograms.items()},
        unsigned_ranges={n: seen.unsigned_range(slopes[n]) for n, seen in histograms.items()},
    )


class _Observer:
    def __init__(self, graph: Graph, spec: ModelSpec, tensors: list[str], scratch: Path) -> None:
        self._spec, self._tensors = spec, tensors
        outputs = [helper.make_tensor_value_info(n, TensorProto.FLOAT, None) for n in tensors]
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            path = Path(folder, "observed.onnx")
            save_graph(replace(graph, outputs=outputs, metadata={}), path, check=False)
            self._session = open_session(path)

    def watch(self, images: Sequence[Path], description: str) -> Iterator[tuple[str, Floats]]:
        """Each tensor for each image, as (channels, positions)."""
        for path in track(images, description):
            image = float_input(read_image(path), self._spec)
            for name, values in zip(self._tensors, self._session.run(None, {INPUT_NAME: image})):
                yield name, values.reshape(values.shape[1], -1)
