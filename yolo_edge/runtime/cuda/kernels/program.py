"""Kernel launches as plain data, which a GPU or a test can run."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple, Union

from numpy.typing import NDArray


@dataclass(eq=False)
class Buffer:
    """Working memory that starts as zeros."""

    size: int


Argument = Union[Buffer, "NDArray[Any]", int, float]  # an array is a constant in device memory


class Launch(NamedTuple):
    kernel: str
    blocks: tuple[int, int]
    threads: int
    arguments: tuple[Argument, ...]


class Program(NamedTuple):
    """One end of the network."""

    launches: list[Launch]
    input: Buffer
    output: Buffer

    def memories(self) -> list[Buffer | NDArray[Any]]:
        """Each buffer and each constant, once."""
        arguments = [given for launch in self.launches for given in launch.arguments]
        return list({id(x): x for x in arguments if not isinstance(x, (int, float))}.values())


def ceil_div(count: int, size: int) -> int:
    return -(-count // size)
