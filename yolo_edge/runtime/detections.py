"""What a detector returns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Iterator, NamedTuple

import numpy as np
from numpy.typing import NDArray

from yolo_edge.errors import InputError, require

SHOWN = 5


class Detection(NamedTuple):
    box: list[float]
    score: float
    class_id: int
    name: str


@dataclass(frozen=True, eq=False, repr=False)
class Detections:
    """The objects in one frame, best first. The arrays belong to the caller."""

    boxes: NDArray[np.float32]
    """(N, 4): x1, y1, x2, y2 in the frame's pixels, clipped to it."""
    scores: NDArray[np.float32]
    """(N,): confidence times class value, falling."""
    class_ids: NDArray[np.int32]
    """(N,): indices into `names`."""
    names: tuple[str, ...] = ()
    """Every class of the model. For each detection's own, see `class_names`."""

    @property
    def class_names(self) -> NDArray[np.str_]:
        """(N,): each detection's class, as in `found[found.class_names == "person"]`."""
        return np.array([self._name_of(index) for index in self.class_ids.tolist()], str)

    def __len__(self) -> int:
        return len(self.scores)

    def __iter__(self) -> Iterator[Detection]:
        """In plain Python types, which JSON and ROS messages accept."""
        for box, score, index in zip(
            self.boxes.tolist(), self.scores.tolist(), self.class_ids.tolist()
        ):
            yield Detection(box, score, index, self._name_of(index))

    def __getitem__(self, which: Any) -> Detections:
        """The detections chosen by a mask, a slice, an index or a list of indices."""
        rows = np.atleast_1d(np.arange(len(self))[which])
        if rows.ndim > 1:  # numpy takes a bare bool, or None, as a new axis
            raise InputError(
                f"Detections cannot be indexed by {which!r}. A mask needs a value for each "
                'detection, as in found[found.class_names == "person"]; `names` is the model\'s '
                "list of classes."
            )
        return Detections(self.boxes[rows], self.scores[rows], self.class_ids[rows], self.names)

    def __repr__(self) -> str:
        shown = [
            f"{one.name} {one.score:.2f} at {[round(x) for x in one.box]}" for one in self[:SHOWN]
        ]
        more = [f"and {len(self) - SHOWN} more"] if len(self) > SHOWN else []
        return f"Detections({', '.join(shown + more)})"

    def to_dicts(self) -> list[dict[str, Any]]:
        return [one._asdict() for one in self]

    def to_supervision(self) -> Any:
        return require("supervision", "supervision").Detections(
            xyxy=self.boxes.copy(),
            confidence=self.scores.copy(),
            class_id=self.class_ids.astype(int),
            data={"class_name": self.class_names},
        )

    def _name_of(self, class_id: int) -> str:
        return self.names[class_id] if self.names else str(class_id)
