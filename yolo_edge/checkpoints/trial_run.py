"""Running a network once to learn its output's shape, and saying why if it fails."""

from __future__ import annotations

import sysconfig
import traceback
from contextlib import suppress
from pathlib import Path
from typing import Iterable, Iterator

import torch
from torch import Tensor, nn

from yolo_edge.errors import ModelError

USUAL_SIDES = (448, 224, 416, 320, 512, 256, 384, 640)
OTHER_SIDES = tuple(side for side in range(32, 801, 32) if side not in USUAL_SIDES)
NOT_THE_USERS = (f"{Path(__file__).parents[1]}/", sysconfig.get_path("stdlib"), "<")


def output_shape(network: nn.Module, size: tuple[int, int]) -> tuple[int, ...]:
    try:
        output = _run(network, size)
    except MemoryError:
        raise
    except Exception as error:  # a user's module can raise anything
        other = next(sizes_that_run(network, (*USUAL_SIDES, *OTHER_SIDES)), None)
        fix = "It fails at other sizes too. Correct its `forward`, which must run on the CPU."
        if other is not None:
            fix = f"It runs at {other[0]}x{other[1]}. Check `size` in the spec."
        raise ModelError(
            f"The network fails on a {size[0]}x{size[1]} input on the CPU{describe_failure(error)} "
            f"{fix}"
        ) from error
    if not isinstance(output, Tensor):
        raise ModelError(
            f"The network gives a {type(output).__name__}. Wrap it so that it returns one "
            "tensor: the last layer's output, before any decoding."
        )
    return tuple(output.shape)


def sizes_that_run(network: nn.Module, sides: Iterable[int]) -> Iterator[tuple[int, int]]:
    for side in sides:
        with suppress(Exception):
            _run(network, (side, side))
            yield side, side


def describe_failure(error: BaseException) -> str:
    """The end of a sentence: where in the user's own code it failed, and how."""
    place, text = place_in_users_code(traceback.extract_tb(error.__traceback__)), str(error)
    if isinstance(error, SyntaxError):
        place, text = f", at {error.filename}, line {error.lineno}", error.msg
    cause = text.strip().partition("\n")[0][:300].rstrip(".")
    return f"{place}: {cause} ({type(error).__name__})."


def is_users_file(path: str) -> bool:
    return not (path.startswith(NOT_THE_USERS) or "-packages/" in path)  # site- or dist-


def place_in_users_code(frames: Iterable[traceback.FrameSummary]) -> str:
    """Empty if no frame is the user's."""
    own = [f for f in frames if is_users_file(f.filename)]
    return f", at {own[-1].filename}, line {own[-1].lineno}" if own else ""


def _run(network: nn.Module, size: tuple[int, int]) -> object:
    with torch.no_grad():
        return network.eval()(torch.zeros(1, 3, size[1], size[0]))
