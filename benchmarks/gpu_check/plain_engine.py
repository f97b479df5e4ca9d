"""The peer: the unchanged export under TensorRT's own flags, as trtexec builds it."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from benchmarks.gpu_check.correctness import Skipped, expect
from yolo_edge.artifact.record import Record, record_path
from yolo_edge.runtime.cuda.device import open_gpu
from yolo_edge.runtime.tensorrt.library import (
    fresh_logger,
    import_tensorrt,
    logged_cause,
    version_of,
)
from yolo_edge.runtime.tensorrt.plan import origin_of
from yolo_edge.targets.tensorrt.builder import is_strongly_typed, network_flags

RANGE = (-4.0, 4.0)  # for every tensor: the speed is a calibrated engine's, but not the boxes


def build_plain(export: Path, output: Path, precision: str, device: int) -> None:
    trt, gpu = import_tensorrt(), open_gpu(device)
    if is_strongly_typed(trt):
        raise Skipped("from version 11, TensorRT has no precision flags")
    if version_of(trt) < (8, 6):
        raise Skipped("TensorRT 8.5 stalls on a plain fully connected layer in FP16")
    with gpu:
        builder = trt.Builder(fresh_logger(trt))
        network = builder.create_network(network_flags(trt))
        config = builder.create_builder_config()
        parser = trt.OnnxParser(network, fresh_logger(trt))
        expect(parser.parse_from_file(str(export)), f"the parser refused it. {logged_cause()}")
        config.set_flag(trt.BuilderFlag.FP16)
        if precision == "int8":
            config.set_flag(trt.BuilderFlag.INT8)
            layers = map(network.get_layer, range(network.num_layers))
            outputs = [layer.get_output(n) for layer in layers for n in range(layer.num_outputs)]
            for tensor in (network.get_input(0), *outputs):
                if tensor.dtype == trt.float32:
                    tensor.dynamic_range = RANGE
        plan = builder.build_serialized_network(network, config)
        expect(plan is not None, f"it could not be built. {logged_cause()}")
        output.write_bytes(plan)
    with output.open("rb") as file:
        record = replace(Record.of(export), precision=precision, plan=origin_of(file, trt, gpu))
    record_path(output).write_text(record.to_json(), encoding="utf-8")
