"""Each peer's network, set up as its own documentation has it."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, Callable, NamedTuple, Sequence

import cv2
import torch

from benchmarks.with_opencv import prepare
from yolo_edge.checkpoints.readers import Hints, read_checkpoint
from yolo_edge.checkpoints.resolve import resolve
from yolo_edge.errors import require
from yolo_edge.media.images import read_image
from yolo_edge.runtime.decode import Floats
from yolo_edge.spec import INPUT_NAME, ModelSpec
from yolo_edge.threads import usable_cores

Network = Callable[[Floats], Floats]


class Materials(NamedTuple):
    checkpoint: Path
    export: Path
    spec: ModelSpec
    calibration: Sequence[Path]

    def calibration_input(self, path: Path) -> Floats:
        return prepare(read_image(path), self.spec)


def torch_eager(given: Materials) -> Network:
    model, _ = resolve(read_checkpoint(given.checkpoint, Hints()), {}, None)

    def run(image: Floats) -> Any:
        with torch.inference_mode():
            return model(torch.from_numpy(image)).numpy()

    return run


def opencv_dnn(given: Materials) -> Network:
    network = cv2.dnn.readNetFromONNX(str(given.export))

    def run(image: Floats) -> Any:
        network.setInput(image)
        return network.forward()

    return run


def onnxruntime_fp32(given: Materials) -> Network:
    return _onnxruntime(given.export)


def onnxruntime_int8(given: Materials) -> Network:
    """7-bit weights, as its documentation advises for x86: they cost no time, and do not clip."""
    require("onnxruntime", "race")
    from onnxruntime import quantization

    inputs = ({INPUT_NAME: given.calibration_input(path)} for path in given.calibration)
    reader = type("Reader", (), {"get_next": lambda _: next(inputs, None)})()
    quantized = given.export.with_name("onnxruntime.int8.onnx")
    quantization.quantize_static(
        given.export,
        quantized,
        reader,
        per_channel=True,
        reduce_range=True,
        activation_type=quantization.QuantType.QUInt8,
    )
    return _onnxruntime(quantized)


def openvino_nncf(given: Materials) -> Network:
    os.environ.update(CI="true", NNCF_CI="1")  # the switches that turn their telemetry off
    openvino, nncf = require("openvino", "race"), require("nncf", "race")
    core = openvino.Core()
    dataset = nncf.Dataset(given.calibration, given.calibration_input)
    model = nncf.quantize(
        core.read_model(given.export), dataset, subset_size=len(given.calibration)
    )
    compiled = core.compile_model(model, "CPU", {"PERFORMANCE_HINT": "LATENCY"})
    return lambda image: compiled(image)[0]


def _onnxruntime(model: Path) -> Network:
    onnxruntime = require("onnxruntime", "race")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = usable_cores()
    session = onnxruntime.InferenceSession(str(model), options, ["CPUExecutionProvider"])
    return lambda image: session.run(None, {INPUT_NAME: image})[0]


PEERS = {
    "torch eager": torch_eager,
    "OpenCV DNN": opencv_dnn,
    "onnxruntime FP32": onnxruntime_fp32,
    "onnxruntime, own quantizer": onnxruntime_int8,
    "OpenVINO with NNCF": openvino_nncf,
}
