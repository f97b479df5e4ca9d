"""The stem's and the head's arithmetic in numpy, and TensorRT's layouts of the trunk's input."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from yolo_edge.artifact.ends import DenseLayer, Head, Stem
from yolo_edge.runtime.decode import Floats

SLICE_COLUMNS = 16384  # that share a peak in head.cu
LARGEST_STEP, SMALLEST_PEAK = np.float32(32767), np.float32(1e-30)


def stem_input(stem: Stem, image: Floats) -> NDArray[np.float16]:
    """What the preprocessing kernel writes for the export's input `image`."""
    border = (stem.layers[0].padding,) * 2
    pixels = image[0].transpose(1, 2, 0) + stem.offsets
    return np.pad(pixels, (border, border, (0, 1))).astype(np.float16)


def run_stem(stem: Stem, image: Floats) -> NDArray[Any]:
    """The trunk's input as NCHW, in INT8 or FP16."""
    pixels = image[0].transpose(1, 2, 0) + stem.offsets
    for weight, bias, stride, padding, slope in stem.layers:
        border = (padding,) * 2
        padded = np.pad(pixels.astype(np.float16).astype(np.float32), (border, border, (0, 0)))
        windows = sliding_window_view(padded, weight.shape[2:], (0, 1))[::stride, ::stride]
        height, width = (side // 2 for side in windows.shape[:2])
        kernels = weight.astype(np.float32).transpose(2, 3, 1, 0)
        sums = np.tensordot(windows[: 2 * height, : 2 * width].transpose(0, 1, 3, 4, 2), kernels, 3)
        peaks = sums.reshape(height, 2, width, 2, -1).max(axis=1).max(axis=2) + bias
        pixels = np.maximum(peaks, peaks * np.float32(slope))
    planes: NDArray[Any] = pixels.transpose(2, 0, 1)[np.newaxis]
    if not stem.scale:
        return planes.astype(np.float16)
    steps: NDArray[Any] = np.rint(planes * np.float32(1 / stem.scale)).clip(-128, 127)
    return steps.astype(np.int8)


def from_trunk_layout(memory: NDArray[np.uint8], layout: str, shape: Any) -> NDArray[Any]:
    """NCHW, from [c / 32][h][w][c % 32] in INT8 or [h][w][c, padded to 8] in FP16."""
    _, channels, height, width = shape
    planes: NDArray[Any]
    if layout == "CHW32":
        planes = memory.view(np.int8).reshape(-1, height, width, 32).transpose(0, 3, 1, 2)
    else:
        planes = memory.view(np.float16).reshape(height, width, -1).transpose(2, 0, 1)
    return planes.reshape(1, -1, height, width)[:, :channels]


def run_head(head: Head, features: Floats) -> Floats:
    """The grid, flat."""
    values = features.ravel()
    for layer in head.layers:
        values = np.concatenate([values, _dense(layer, values[layer.sources])])
    recipes = head.grid

    def squashed(sources: NDArray[np.int32], sigmoid: NDArray[np.int32]) -> Floats:
        return np.where(sigmoid, 1 / (1 + np.exp(-values[sources])), values[sources])

    with np.errstate(over="ignore"):
        grid, spanned = squashed(recipes["source"], recipes["sigmoid"]), recipes["softmax"] >= 0
        sources = head.softmaxes[recipes["softmax"][spanned]]
        rivals = squashed(sources, recipes["sigmoid"][spanned, np.newaxis])
        grid[spanned] = 1 / np.exp(rivals - grid[spanned, np.newaxis]).sum(axis=1)
    grid = grid.clip(recipes["low"], recipes["high"])
    scaled: Floats = np.where(recipes["squared"], grid * grid, grid) * recipes["gain"]
    return scaled


def _dense(layer: DenseLayer, vectors: Floats) -> Floats:
    if layer.weight.dtype == np.int8:
        for part in np.split(vectors, range(SLICE_COLUMNS, vectors.shape[1], SLICE_COLUMNS), 1):
            step = np.maximum(np.abs(part).max(axis=1, keepdims=True), SMALLEST_PEAK) / LARGEST_STEP
            part[:] = np.rint(part * (1 / step)) * step
    sums = np.einsum("grc,gc->gr", layer.weight, vectors).ravel() * layer.scales + layer.bias
    outputs: Floats = np.where(sums < 0, sums * np.float32(layer.slope), sums)
    return outputs
