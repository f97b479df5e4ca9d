"""What calibration learns from the user's images, as an export stores it for each target."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Dict, Mapping, Tuple

import numpy as np
from numpy.typing import NDArray

from yolo_edge.artifact.metadata import CALIBRATION_KEY, pack_arrays, unpack_arrays

TABLES = ("divisors", "ranges", "means", "drifts", "errors")
AGREEMENT = ".agreement"

Table = Dict[str, NDArray[np.float32]]
StoredAgreement = Tuple[int, int, int, float, float]  # the fields of `metrics.agreement.Agreement`


@dataclass
class TargetCalibration:
    """One target's part. Its values describe the graph after cross-layer equalisation."""

    divisors: Table = field(default_factory=dict)
    """By layer, (output channels,): the equalisation's scale for each channel."""
    ranges: Table = field(default_factory=dict)
    """By tensor, (2,): low and high, before the activation. A tensor with none stays in float."""
    means: Table = field(default_factory=dict)
    """By layer input, (channels,): its mean in the float model, for bias correction."""
    drifts: Table = field(default_factory=dict)
    """By layer input, (channels,): what quantization adds to that mean, for bias correction."""
    errors: Table = field(default_factory=dict)
    """By tensor, a scalar: the detection error when only that tensor is quantized."""
    agreement: StoredAgreement | None = None
    """With the float model on the check images, when every activation is quantized."""


@dataclass(frozen=True)
class Calibration:
    image_count: int
    targets: dict[str, TargetCalibration]  # by the target's name
    weights_sha256: str
    image_digests: tuple[str, ...] = ()

    def store(self, metadata: dict[str, str]) -> None:
        arrays = {name: value for name, value in vars(self).items() if name != "targets"}
        for target, part in self.targets.items():
            for table in TABLES:
                entries = getattr(part, table).items()
                arrays.update({f"{target}.{table}:{key}": values for key, values in entries})
            arrays[target + AGREEMENT] = part.agreement
        metadata[CALIBRATION_KEY] = pack_arrays(arrays)

    @classmethod
    def stored_in(cls, metadata: Mapping[str, str]) -> Calibration | None:
        if CALIBRATION_KEY not in metadata:
            return None
        arrays = unpack_arrays(metadata, CALIBRATION_KEY)
        names = [key[: -len(AGREEMENT)] for key in arrays if key.endswith(AGREEMENT)]
        return cls(
            int(arrays["image_count"]),
            {name: _part(arrays, name) for name in names},
            str(arrays["weights_sha256"]),
            tuple(arrays["image_digests"].tolist()),
        )


def _part(arrays: Mapping[str, NDArray[Any]], target: str) -> TargetCalibration:
    wanted, matched, extra, score_shift, box_shift = arrays[target + AGREEMENT].tolist()
    part = TargetCalibration(
        agreement=(int(wanted), int(matched), int(extra), score_shift, box_shift)
    )
    for key, values in arrays.items():
        title, _, name = key.partition(":")
        owner, _, table = title.partition(".")
        if owner == target and table in TABLES:
            getattr(part, table)[name] = values.astype(np.float32)
    return part
