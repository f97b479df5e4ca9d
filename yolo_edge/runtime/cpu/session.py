"""onnxruntime sessions, set up one way for running, checking and calibrating."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from yolo_edge.errors import ModelError, require
from yolo_edge.threads import usable_cores

FATAL_ONLY = 4


def open_session(
    model: Path | bytes, threads: int | None = None, spin: bool = True, fuse_int8: bool = True
) -> Any:
    onnxruntime = require("onnxruntime", "cpu")
    options = onnxruntime.SessionOptions()
    options.log_severity_level = FATAL_ONLY
    # Left to count for itself, onnxruntime can abort where a Jetson has turned cores off.
    options.intra_op_num_threads = threads or usable_cores()
    options.add_session_config_entry("session.intra_op.allow_spinning", str(int(spin)))
    options.add_session_config_entry("session.force_spinning_stop", "1")
    options.add_session_config_entry("session.disable_quant_qdq", str(int(not fuse_int8)))
    if isinstance(model, bytes):
        session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        # It would keep the bytes for as long as it lives, to retry on a provider that we never use.
        session.disable_fallback()
        session._model_bytes = None
        return session
    try:
        return onnxruntime.InferenceSession(str(model), options, ["CPUExecutionProvider"])
    except Exception as error:  # onnxruntime's errors share no narrower base
        raise ModelError(
            f"{model} is cut short or is not an ONNX model. Copy it again, or make it again with "
            f"`yolo-edge export` or `yolo-edge build`. onnxruntime said: {str(error).strip()}"
        ) from error
