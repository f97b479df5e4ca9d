"""Running a new file through `Detector`, kernels included, before it is kept."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import numpy as np

from yolo_edge.artifact.probes import Probes
from yolo_edge.errors import BuildError, InferenceError
from yolo_edge.graph.layers import Floats
from yolo_edge.metrics.agreement import FEWEST_TO_JUDGE, Agreement, compare
from yolo_edge.progress import say
from yolo_edge.quantize.calibrate import CheckImages
from yolo_edge.runtime.decode import Thresholds, decode
from yolo_edge.runtime.detector import DEFAULT_CONF, Detector

# The most `grid_error` allowed. FP32's allows for resize libraries that differ by a grey level.
TOLERANCES = {"fp32": 0.02, "fp16": 0.05, "int8": 0.3}
THRESHOLDS = Thresholds(conf=0.001, iou=0.5, max_detections=1000)
# This catches a broken engine. A sound one keeps nine detections in ten: the rest were just above
# the threshold, or lost a tie in NMS.
LEAST_MATCHED = 0.5
FIXES = {
    "fp32": "Export the checkpoint again, and please report this if it persists.",
    "fp16": "This model needs more range or precision: build with --fp32.",
    "int8": "Calibrate on more, and more varied, images, or build with --fp16.",
}


class Checks(NamedTuple):
    probes: Probes
    images: CheckImages | None = None  # when this build has calibrated
    simulated: Agreement | None = None  # when it has taken a stored calibration

    def run(self, engine: Path, precision: str, device: int) -> tuple[float, Agreement | None]:
        """Return the error on the probes and the agreement, or raise `BuildError`."""
        error = check_probes(engine, self.probes, TOLERANCES[precision], FIXES[precision], device)
        if self.images is None:
            return error, self.simulated
        with Detector(engine, conf=DEFAULT_CONF, device=device) as detector:
            found = [detector(picture.read()) for picture in self.images.pictures]
        agreement = compare(found, self.images.detections)
        require_agreement(agreement, "The engine")
        return error, agreement


def require_agreement(agreement: Agreement, subject: str) -> None:
    if agreement.compared < FEWEST_TO_JUDGE:
        say(
            f"{subject} is not judged on the check images: {agreement.compared} detections are "
            f"too few to judge by ({FEWEST_TO_JUDGE} are needed). Calibrate on more images that "
            "show objects, or measure it with `yolo-edge bench --images`."
        )
        return
    outcome = f"{subject}, compared with the float model on the check images: {agreement}."
    if agreement.matched < LEAST_MATCHED * agreement.compared:
        raise BuildError(f"INT8 has lost this model's detections. {outcome} {FIXES['int8']}")
    say(outcome)


def check_probes(model: Path, probes: Probes, tolerance: float, fix: str, device: int = 0) -> float:
    """Return the error on the probes, or raise `BuildError` ending in `fix`."""
    failed = f"The new {model.name} failed its check, and was not kept"
    conf, iou, limit = THRESHOLDS
    grids = []
    try:
        with Detector(model, conf=conf, iou=iou, max_detections=limit, device=device) as detector:
            for frame in probes.frames:
                found = detector(frame)
                grids.append(detector.last_grid())
                size = frame.shape[1], frame.shape[0]
                wanted = decode(grids[-1], detector.record.spec, THRESHOLDS, *size)
                if not all(map(np.array_equal, vars(found).values(), vars(wanted).values())):
                    raise BuildError(
                        f"{failed}: the decode kernel disagrees with numpy on "
                        f"{detector.hardware}. Please report this; --backend cpu is unaffected."
                    )
    except InferenceError as cause:
        raise BuildError(f"{failed}. {cause}") from cause
    error = grid_error(np.concatenate(grids), probes.grids)
    if not error <= tolerance:
        raise BuildError(
            f"{failed}: its output is {error:.1%} away from the float model's, "
            f"and {tolerance:.1%} is allowed. {fix}"
        )
    return error


def grid_error(found: Floats, wanted: Floats) -> float:
    """RMS error over the grid's own variation, so an engine that ignored its input gives 1."""
    variation = np.linalg.norm(wanted - wanted.mean(axis=(0, 1, 2)))
    floor = 0.01 * np.linalg.norm(wanted) + 1e-12
    return float(np.linalg.norm(found - wanted) / max(float(variation), float(floor)))
