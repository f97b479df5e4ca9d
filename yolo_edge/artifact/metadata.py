"""The keys of an export's ONNX metadata, and arrays as the text that is stored under them."""

from __future__ import annotations

import base64
import io
from typing import Any, Mapping

import numpy as np
from numpy.typing import NDArray

from yolo_edge.errors import ModelError

RECORD_KEY = "yolo_edge.record"
PROBES_KEY = "yolo_edge.probes"
CALIBRATION_KEY = "yolo_edge.plan"  # the format fixes this name; the code's "plan" is TensorRT's
OVERFLOW_KEY = "yolo_edge.overflow"
DIGEST_KEY = "yolo_edge.digest"


def pack_arrays(arrays: Mapping[str, Any]) -> str:
    buffer = io.BytesIO()
    np.savez_compressed(buffer, **arrays)
    return base64.b64encode(buffer.getvalue()).decode("ascii")


def unpack_arrays(metadata: Mapping[str, str], key: str) -> dict[str, NDArray[Any]]:
    try:
        with np.load(io.BytesIO(base64.b64decode(metadata[key]))) as arrays:
            return dict(arrays)
    except Exception as error:  # base64, zip, zlib and numpy each have their own
        raise ModelError(
            f"The export's {key} metadata is missing or damaged. Run `yolo-edge export` again."
        ) from error
