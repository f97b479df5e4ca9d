"""What training reports: each epoch, and the run."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from yolo_edge.metrics.operating_point import OperatingPoint


class Epoch(NamedTuple):
    number: int  # from 1
    total: int
    loss_terms: dict[str, float]
    images_per_second: float
    validation_map: float | None  # in points

    @property
    def loss(self) -> float:
        return sum(self.loss_terms.values())

    def __str__(self) -> str:
        terms = ", ".join(f"{name} {value:.3f}" for name, value in self.loss_terms.items())
        score = "" if self.validation_map is None else f", validation mAP {self.validation_map:.2f}"
        return (
            f"Epoch {self.number}/{self.total}: loss {self.loss:.3f} ({terms}), "
            f"{self.images_per_second:.1f} images/s{score}"
        )


@dataclass(frozen=True)
class TrainResult:
    """A finished run. Given as a path, as in `export_checkpoint(result)`, it stands for `path`."""

    path: Path
    """The last epoch's checkpoint."""
    best: Path | None
    """The best by validation mAP, the starting point included. None with no validation."""
    best_map: float | None
    names: tuple[str, ...]
    epochs: tuple[Epoch, ...] = field(repr=False)
    """Those that this call ran, which after resuming are not all of them."""
    notes: tuple[str, ...] = field(repr=False)
    """The remarks that the command would have printed."""
    operating_point: OperatingPoint
    """Of `recommended`: on the validation images, or else on training ones."""

    @property
    def recommended(self) -> Path:
        """The file to export."""
        return self.best or self.path

    def __fspath__(self) -> str:
        return str(self.path)
