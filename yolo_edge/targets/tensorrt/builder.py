"""One builder for TensorRT 8.5 to 11. What differs between them is asked of the module."""

from __future__ import annotations

from contextlib import contextmanager
from pathlib import Path
from typing import Any, Collection, Iterator

from yolo_edge.errors import BuildError
from yolo_edge.progress import say
from yolo_edge.runtime.tensorrt.library import fresh_logger, logged_cause, start, version_of
from yolo_edge.staging import staged
from yolo_edge.targets.tensorrt.progress import build_progress, without_protobuf_warnings

MIB = 1 << 20
LEAST_WORKSPACE, MOST_WORKSPACE = 256 * MIB, 4096 * MIB
# Our graphs build without these libraries, and TensorRT 8 would load them into a Jetson's memory.
UNUSED_TACTIC_SOURCES = ("CUBLAS", "CUBLAS_LT", "CUDNN")


def is_strongly_typed(trt: Any) -> bool:
    return not hasattr(trt.BuilderFlag, "FP16")


def workspace_bytes(free: int, graph_bytes: int) -> int:
    """Half of what the weights leave free: on a Jetson the rest is the whole system's."""
    return min(max((free - 2 * graph_bytes) // 2, LEAST_WORKSPACE), MOST_WORKSPACE)


def build_plan(
    trt: Any,
    graph: Path,
    precision: str,
    fp32_nodes: Collection[str],
    free_bytes: int,
    timing_cache: Path,
    input_format: str | None = None,
) -> memoryview:
    """Build the lowered ONNX file `graph` on the current GPU. A stem sets its `input_format`."""
    logger = fresh_logger(trt)
    builder = start(trt.Builder, logger)
    network = _made(builder.create_network(network_flags(trt)), "make a network")
    parser = start(trt.OnnxParser, network, logger)  # owns the weights until the build ends
    with without_protobuf_warnings():
        parsed = parser.parse_from_file(str(graph))
    if not parsed:
        errors = "; ".join(str(parser.get_error(i)) for i in range(parser.num_errors))
        raise BuildError(
            f"TensorRT {trt.__version__} refused the graph: {errors or logged_cause()}. "
            "Try another precision, and please report this."
        )
    if input_format is not None:
        _set_input_format(trt, network.get_input(0), input_format)

    config = _made(builder.create_builder_config(), "make a configuration")
    workspace = workspace_bytes(free_bytes, graph.stat().st_size)
    config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, workspace)
    config.clear_flag(trt.BuilderFlag.TF32)  # what is left in FP32 needs all of it
    _turn_off_unused_tactic_sources(trt, config)
    if precision != "fp32" and not is_strongly_typed(trt):
        config.set_flag(trt.BuilderFlag.FP16)
        if precision == "int8":
            config.set_flag(trt.BuilderFlag.INT8)
        # With OBEY, TensorRT 8.5 fails an assertion in INT8. The probes catch an ignored pin.
        config.set_flag(trt.BuilderFlag.PREFER_PRECISION_CONSTRAINTS)
        _pin_to_fp32(trt, network, fp32_nodes)

    say(f"Building with TensorRT {trt.__version__}; a first build can take minutes.")
    with _timing_cache(config, timing_cache), build_progress(trt, config):
        plan = builder.build_serialized_network(network, config)
    return memoryview(_made(plan, "build the engine"))


def trtexec_flags(version: int, precision: str, fp32_nodes: Collection[str]) -> list[str]:
    """What makes trtexec build as `build_plan` does."""
    flags = ["--noTF32"]
    if version < 11:
        flags += ["--tacticSources=" + ",".join(f"-{name}" for name in UNUSED_TACTIC_SOURCES)]
    if precision != "fp32" and version < 11:
        flags += ["--fp16", "--int8"] if precision == "int8" else ["--fp16"]
        if pins := ",".join(f"{name}:fp32" for name in sorted(fp32_nodes)):
            flags += ["--precisionConstraints=prefer", f"--layerPrecisions={pins}"]
            flags += [f"--layerOutputTypes={pins}"]
    return flags


def _made(result: Any, action: str) -> Any:
    if result is None:
        raise BuildError(
            f"TensorRT could not {action}. {logged_cause()}. "
            "If memory is short, close other programs (on a Jetson, add swap) and build again."
        )
    return result


def network_flags(trt: Any) -> int:
    needs_flag = version_of(trt) < (10, 0) and not is_strongly_typed(trt)
    return 1 << int(trt.NetworkDefinitionCreationFlag.EXPLICIT_BATCH) if needs_flag else 0


def _set_input_format(trt: Any, tensor: Any, name: str) -> None:
    if tensor.dtype == trt.float32:  # from version 11 the graph itself says FP16
        tensor.dtype = trt.float16
    tensor.allowed_formats = 1 << int(getattr(trt.TensorFormat, name))


def _turn_off_unused_tactic_sources(trt: Any, config: Any) -> None:
    known = [name for name in UNUSED_TACTIC_SOURCES if hasattr(trt.TacticSource, name)]
    if unused := sum(1 << int(getattr(trt.TacticSource, name)) for name in known):
        config.set_tactic_sources(config.get_tactic_sources() & ~unused)


def _pin_to_fp32(trt: Any, network: Any, names: Collection[str]) -> None:
    for layer in map(network.get_layer, range(network.num_layers)):
        if layer.name in names and layer.get_output(0).dtype == trt.float32:
            layer.precision = trt.float32
            layer.set_output_type(0, trt.float32)


@contextmanager
def _timing_cache(config: Any, path: Path) -> Iterator[None]:
    """Reuse earlier builds' timings. A cache that TensorRT refuses is started afresh."""
    for content in (path.read_bytes() if path.is_file() else b"", b""):
        cache = config.create_timing_cache(content)
        if cache is not None and config.set_timing_cache(cache, ignore_mismatch=False):
            break
    yield
    filled = config.get_timing_cache()
    timings = None if filled is None else filled.serialize()
    if timings is not None:
        with staged(path) as scratch:
            scratch.write_bytes(timings)
