"""A TensorRT that poses as one version, with no more of its API than the product may use.

`test_tensorrt_api.py` holds every name and signature here to that version's real bindings.
It refuses what `parser_rules.py` and `builder_rules.py` say that the version refuses.
"""

import enum
import os
import pickle
import types
from collections import namedtuple
from pathlib import Path

import onnx

from tests.gpu_sim import builder_rules, parser_rules
from tests.gpu_sim.tensorrt_runtime import has_context, runtime_classes

VERSIONS = ("8.5.2.2", "8.6.1", "10.3.0", "10.16.1", "11.4.0")
WEAK_TYPING_FLAGS = ("FP16", "INT8", "OBEY_PRECISION_CONSTRAINTS", "PREFER_PRECISION_CONSTRAINTS")
LIBRARY_TACTICS = ("CUBLAS", "CUBLAS_LT", "CUDNN")
OWN_TACTICS = ("EDGE_MASK_CONVOLUTIONS", "JIT_CONVOLUTIONS")
PROTOBUF_WARNINGS = (
    b"[libprotobuf WARNING google/protobuf/io/coded_stream.cc:604] Reading dangerously large "
    b"protocol message.  If the message turns out to be larger than 2147483647 bytes, parsing "
    b"will be halted for security reasons.\n"
    b"[libprotobuf WARNING google/protobuf/io/coded_stream.cc:81] The total number of bytes read "
    b"was 705400000\n"
)

# `half_pinned` are the pinned nodes of which the parser made a second layer that is not pinned.
Build = namedtuple("Build", "model flags pinned half_pinned tactics workspace timings")


class Severity(enum.IntEnum):
    INTERNAL_ERROR = 0
    ERROR = 1
    WARNING = 2


class TensorFormat(enum.IntEnum):
    LINEAR = 0
    HWC8 = 2
    CHW32 = 5


class ILogger:
    Severity = Severity


class IProgressMonitor:
    pass


class Script:
    """What a test wants to go wrong, and what it may ask afterwards."""

    def __init__(self):
        self.failing = {}  # call: how many succeed first
        self.distort = lambda grid: grid
        self.during_build = lambda: None
        self.parser_output = PROTOBUF_WARNINGS  # as if every file were over 512 MB
        self.load_warnings = []
        self.builds = []
        self.logger = None

    def fails(self, call):
        if call not in self.failing:
            return False
        self.failing[call] -= 1
        if self.failing[call] >= 0:
            return False
        self.logger.log(Severity.WARNING, "a harmless remark")
        self.logger.log(Severity.ERROR, f"scripted failure of {call}")
        return True

    def start(self, name, logger):
        assert isinstance(logger, ILogger)
        self.logger = self.logger or logger
        if self.fails(name) or not has_context():
            raise TypeError("pybind11::init(): factory function returned nullptr")


def pose_as(version):
    major, script = int(version.split(".")[0]), Script()
    weak, release = major < 11, tuple(map(int, version.split(".")[:2]))
    TacticSource = enum.IntEnum(
        "TacticSource", (LIBRARY_TACTICS if weak else ()) + OWN_TACTICS, start=0
    )
    BuilderFlag = enum.Enum("BuilderFlag", ["TF32", *(WEAK_TYPING_FLAGS if weak else ())])
    MemoryPoolType = enum.Enum("MemoryPoolType", ["WORKSPACE"])
    creation_flags = {"EXPLICIT_BATCH": 0} if weak else {"STRONGLY_TYPED": 0}
    NetworkDefinitionCreationFlag = enum.IntEnum("NetworkDefinitionCreationFlag", creation_flags)

    class ITensor:
        __slots__ = ("_dtype", "allowed_formats", *(["dynamic_range"] if weak else []))

        def __init__(self, dtype="float32"):
            self._dtype, self.allowed_formats = dtype, 1 << TensorFormat.LINEAR

        def _set_dtype(self, dtype):
            self._dtype = dtype

        dtype = property(lambda self: self._dtype, _set_dtype if weak else None)

    class ILayer:
        __slots__ = ("_node", "_output_type", "name", *(["precision"] if weak else []))
        num_outputs = 1

        def get_output(self, index):
            return ITensor()

        if weak:

            def set_output_type(self, index, dtype):
                self._output_type = dtype

    class INetworkDefinition:
        __slots__ = ("_flags", "_input", "_layers", "_model", "num_layers")

        def get_input(self, index):
            return [self._input][index]

        def get_layer(self, index):
            return self._layers[index]

    class OnnxParser:
        __slots__ = ("_errors", "_network", "num_errors")

        def __init__(self, network, logger):
            script.start("OnnxParser", logger)
            self._network = network

        def parse_from_file(self, model):
            assert isinstance(model, str)
            network = self._network
            network._model = onnx.load_from_string(Path(model).read_bytes())
            problems = {
                "scripted failure of parse_from_file": script.fails("parse_from_file"),
                "the batch must be explicit": major == 8 and network._flags != 1,
            }
            os.write(2, script.parser_output)
            self._errors = [problem for problem, found in problems.items() if found]
            self._errors += parser_rules.refusals(network._model, release)
            kind = network._model.graph.input[0].type.tensor_type.elem_type
            network._input = ITensor(onnx.helper.tensor_dtype_to_np_dtype(kind).name)
            nodes = network._model.graph.node
            network._layers = [layer for node in nodes for layer in _layers_of(node, ILayer)]
            self.num_errors, network.num_layers = len(self._errors), len(network._layers)
            return not self._errors

        def get_error(self, index):
            return self._errors[index]

    class ITimingCache:
        __slots__ = ("_content",)

        def serialize(self):
            return None if script.fails("serialize") else memoryview(self._content + b"timed;")

    class IBuilderConfig:
        __slots__ = (
            "_cache",
            "_flags",
            "_tactics",
            "_workspace",
            *(["progress_monitor"] if major > 8 else []),
        )

        def __init__(self):
            self._flags, self._cache, self._workspace = {BuilderFlag.TF32}, None, None
            on = [source for source in TacticSource if major == 8 or source.name in OWN_TACTICS]
            self._tactics = sum(1 << source for source in on)

        def get_tactic_sources(self):
            return self._tactics

        def set_tactic_sources(self, tactic_sources):
            assert 0 <= tactic_sources < 1 << len(TacticSource)
            self._tactics = tactic_sources
            return True

        def set_flag(self, flag):
            self._flags.add(BuilderFlag(flag))

        def clear_flag(self, flag):
            self._flags.discard(BuilderFlag(flag))

        def set_memory_pool_limit(self, pool, pool_size):
            assert pool is MemoryPoolType.WORKSPACE
            assert isinstance(pool_size, int)
            self._workspace = pool_size

        def create_timing_cache(self, serialized_timing_cache):
            cache = ITimingCache()
            cache._content = bytes(serialized_timing_cache)
            damaged = cache._content.replace(b"timed;", b"")
            return None if damaged or script.fails("create_timing_cache") else cache

        def set_timing_cache(self, cache, ignore_mismatch):
            self._cache = None if script.fails("set_timing_cache") else cache
            return self._cache is not None

        def get_timing_cache(self):
            return self._cache

    class Builder:
        __slots__ = ()

        def __init__(self, logger):
            script.start("Builder", logger)

        def create_network(self, flags):
            network = INetworkDefinition()
            network._flags = flags
            return None if script.fails("create_network") else network

        def create_builder_config(self):
            return None if script.fails("create_builder_config") else IBuilderConfig()

        def build_serialized_network(self, network, config):
            flags = {flag.name for flag in config._flags}
            pinned = {layer.name for layer in network._layers if _is_pinned(layer)}
            half_pinned = pinned & {x._node for x in network._layers if not _is_pinned(x)}
            tactics = {source.name for source in TacticSource if config._tactics >> source & 1}
            settings = flags, pinned, half_pinned, tactics, config._workspace
            script.builds.append(
                Build(network._model, *settings, config._cache and config._cache._content)
            )
            given = network._input
            layouts = [x.name for x in TensorFormat if given.allowed_formats == 1 << x]
            refusal = builder_rules.input_refusal(given.dtype, layouts, flags, release)
            if refusal := refusal or builder_rules.refusal(network._model.graph, flags, release):
                script.logger.log(Severity.ERROR, refusal)
            if refusal or _cancelled(config, script) or script.fails("build_serialized_network"):
                return None
            return pickle.dumps((version, network._model.SerializeToString(), *layouts))

    module = types.ModuleType("tensorrt")
    for member in (
        *(Builder, BuilderFlag, IBuilderConfig, ILayer, ILogger, INetworkDefinition, ITensor),
        *(ITimingCache, MemoryPoolType, NetworkDefinitionCreationFlag, OnnxParser, TacticSource),
        TensorFormat,
        *runtime_classes(version, script),
        *([IProgressMonitor] if major > 8 else []),
    ):
        setattr(module, member.__name__, member)
    module.__version__, module._script = version, script
    module.float32, module.float16 = "float32", "float16"
    return module


def _layers_of(node, layer_type):
    """The parser names a Gemm's product, and not the addition of its bias."""
    has_bias = node.op_type == "Gemm" and len(node.input) > 2
    for name in [node.name, *["(Unnamed Layer* 0) [ElementWise]"] * has_bias]:
        layer = layer_type()
        layer.name, layer._node = name, node.name
        yield layer


def _is_pinned(layer):
    return getattr(layer, "precision", 0) == getattr(layer, "_output_type", 0) == "float32"


def _cancelled(config, script):
    monitor = getattr(config, "progress_monitor", None)
    if monitor is None:
        script.during_build()
        return False
    monitor.phase_start("Building [/engine]", None, 2)
    script.during_build()
    proceed = all(monitor.step_complete("Building [/engine]", step) for step in range(2))
    monitor.phase_finish("Building [/engine]")
    return not proceed
