"""A run's three files: the last epoch, the best, and what is needed to go on after an interrupt."""

from __future__ import annotations

from pathlib import Path

import torch

from yolo_edge.artifact.checkpoint import UnfinishedRun
from yolo_edge.checkpoints.native import save_tensors
from yolo_edge.errors import InputError
from yolo_edge.progress import say


class Outputs:
    def __init__(self, last: Path) -> None:
        self.last = last
        self.best, self.unfinished = (
            last.with_name(f"{last.stem}.{x}.pt") for x in ("best", "resume")
        )
        self.paths = self.last, self.best, self.unfinished

    def discard_earlier_best(self) -> None:
        """Once `last` is replaced, an earlier run's best epoch would pass for this run's."""
        if self.best.exists():
            self.best.unlink()
            say(f"Removed {self.best}, which was from an earlier run.")

    def save_unfinished(self, run: UnfinishedRun) -> None:
        save_tensors(run.to_dict(), self.unfinished)

    def load_unfinished(self, identity: str) -> UnfinishedRun | None:
        if not self.unfinished.exists():
            return None
        fix = "Delete it to start again, or choose another -o."
        try:
            run = UnfinishedRun.from_dict(torch.load(self.unfinished, "cpu", weights_only=True))
        except Exception as error:  # whatever a damaged file happens to raise
            raise InputError(f"{self.unfinished} is damaged. {fix}") from error
        if run is None or run.identity != identity:
            raise InputError(
                f"{self.unfinished} is an unfinished run on other data or settings. Repeat that "
                f"command to finish it. {fix}"
            )
        return run
