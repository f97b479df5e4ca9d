"""What an export returns."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from yolo_edge.spec import ModelSpec


@dataclass(frozen=True)
class Proof:
    """What the labelled images of `data` showed."""

    images: int
    map: float
    """The exported spec's mAP on them, in points."""
    best_map: float
    """The highest of any spec that the search found, this one included."""
    undecided: tuple[str, ...]
    """What they could not tell apart."""
    spec_file: Path | None = None
    """Where the spec was written, if the search chose any of it."""


@dataclass(frozen=True)
class ExportResult:
    """A checked export. It can be given wherever a path can, as in `build(result)`."""

    path: Path
    dialect: str
    """The project or format that the checkpoint came from."""
    probe_error: float
    """How far its output is from the torch module's, as a fraction."""
    assumptions: tuple[str, ...]
    """What the checkpoint could not tell, and was filled in with a default. Read these."""
    spec: ModelSpec = field(repr=False)
    """The grid, the class names and the input's size."""
    input_recipe: str = field(repr=False)
    output_encoding: str = field(repr=False)
    notes: tuple[str, ...] = field(repr=False)
    """The remarks that the command would have printed."""
    proof: Proof | None = None
    """Given only with `data`."""

    def __fspath__(self) -> str:
        return str(self.path)
