"""The dictionaries that `train` saves with torch: a checkpoint, and an unfinished run."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any, Mapping, NamedTuple

from yolo_edge.errors import ModelError
from yolo_edge.spec import ModelSpec

FORMAT = "yolo-edge"
CHECKPOINT_VERSION = 1
RESUME_VERSION = 1


class StoredCheckpoint(NamedTuple):
    spec: ModelSpec
    architecture: dict[str, Any]
    state_dict: dict[str, Any]

    def to_dict(self) -> dict[str, Any]:
        header = {"format": FORMAT, "format_version": CHECKPOINT_VERSION}
        return {**header, **self._asdict(), "spec": asdict(self.spec)}

    @staticmethod
    def describes(content: object) -> bool:
        return isinstance(content, Mapping) and content.get("format") == FORMAT

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> StoredCheckpoint:
        if content["format_version"] != CHECKPOINT_VERSION:
            raise ModelError(
                f"The checkpoint has format version {content['format_version']}, and this release "
                f"reads version {CHECKPOINT_VERSION}. Upgrade yolo-edge."
            )
        spec = ModelSpec.from_dict(content["spec"])
        return cls(spec, content["architecture"], content["state_dict"])


class UnfinishedRun(NamedTuple):
    identity: str  # stands for the data and the settings
    epochs: int  # how many are done
    best: float  # the highest validation mAP so far
    network: dict[str, Any]
    optimizer: dict[str, Any]

    def to_dict(self) -> dict[str, Any]:
        return {"format_version": RESUME_VERSION, **self._asdict()}

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> UnfinishedRun | None:
        """None for another version's."""
        if content["format_version"] != RESUME_VERSION:
            return None
        return cls(*(content[name] for name in cls._fields))
