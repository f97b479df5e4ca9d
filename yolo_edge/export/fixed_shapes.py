"""Operations that torch cannot write as ONNX for any shape, written for the one shape there is."""

from __future__ import annotations

import sys
import traceback
from itertools import takewhile
from typing import Any, Callable

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from yolo_edge.checkpoints.trial_run import place_in_users_code


class FixedShapes(TorchFunctionMode):
    """It also notes where the user's code first calls each operation, for messages."""

    def __init__(self) -> None:
        super().__init__()
        self.places: dict[str, str] = {}

    def __torch_function__(
        self, func: Callable[..., Any], types: object, args: Any = (), kwargs: Any = None
    ) -> Any:
        if (name := getattr(func, "__name__", "")) not in self.places:
            # Frames above the tracer are those of whoever called `export`.
            frames = traceback.walk_stack(sys._getframe())
            inner = takewhile(lambda frame: "torch/jit" not in frame[0].f_code.co_filename, frames)
            summary = traceback.StackSummary.extract(inner, lookup_lines=False)
            self.places[name] = place_in_users_code(reversed(summary))
        return REPLACEMENTS.get(func, func)(*args, **kwargs or {})


def _adaptive_average(input: Tensor, output_size: Any) -> Tensor:
    if _sides(input, output_size) == [1, 1]:
        return functional.adaptive_avg_pool2d(input, 1)
    spread, kernel, weights = _spread_windows(input, output_size)
    return functional.avg_pool2d(spread if weights is None else spread * weights, kernel)


def _adaptive_maximum(input: Tensor, output_size: Any, return_indices: bool = False) -> Tensor:
    spread, kernel, _ = _spread_windows(input, output_size)
    return functional.max_pool2d(spread, kernel)


def _sides(features: Tensor, wanted: Any) -> list[int]:
    pair = wanted if isinstance(wanted, (list, tuple)) else (wanted, wanted)
    return [int(own if side is None else side) for side, own in zip(pair, features.shape[-2:])]


def _spread_windows(features: Tensor, wanted: Any) -> tuple[Tensor, list[int], Tensor | None]:
    """Overlapping windows side by side, all one size; a short one repeats its last pixel.

    The weights make a plain average of each window leave those repeats out.
    """
    kernel, weights = [], []
    for axis, count in zip((-2, -1), _sides(features, wanted)):
        length = int(features.shape[axis])
        windows = [range(n * length // count, -(-(n + 1) * length // count)) for n in range(count)]
        size = max(map(len, windows))
        indices = [w[min(n, len(w) - 1)] for w in windows for n in range(size)]
        if length % count:
            features = features.index_select(features.dim() + axis, torch.tensor(indices))
        kernel.append(size)
        weights.append([size / len(w) * (n < len(w)) for w in windows for n in range(size)])
    table = [[down * across for across in weights[1]] for down in weights[0]]
    is_even = all(weight == 1 for row in table for weight in row)
    return features, kernel, None if is_even else torch.tensor(table)


def _unfold_axis(self: Tensor, dimension: int, size: int, step: int) -> Tensor:
    shape, size = list(map(int, self.shape)), int(size)
    axis = dimension % len(shape)
    starts = range(0, shape[axis] - size + 1, int(step))
    picked = self.index_select(axis, torch.tensor([x + n for x in starts for n in range(size)]))
    windows = picked.reshape(*shape[:axis], len(starts), size, *shape[axis + 1 :])
    return windows.permute(*(n for n in range(len(shape) + 1) if n != axis + 1), axis + 1)


REPLACEMENTS: dict[Callable[..., Any], Callable[..., Any]] = {
    functional.adaptive_avg_pool2d: _adaptive_average,
    functional.adaptive_max_pool2d: _adaptive_maximum,
    Tensor.unfold: _unfold_axis,
}
