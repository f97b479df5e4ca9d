"""The double's engines: onnxruntime, run from the stream, on the stand-in driver's memory."""

import ctypes
import math
import pickle
from ctypes import byref, c_int, c_size_t, c_void_p

import numpy as np
import onnxruntime

from benchmarks.gpu_check.twins import from_trunk_layout

HOST_FUNCTION = ctypes.CFUNCTYPE(None, c_void_p)
# The bytes in a value, and what the channels are padded to.
LAYOUTS = {"LINEAR": (4, 1), "HWC8": (2, 8), "CHW32": (1, 32)}
INPUT_TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16, "tensor(int8)": np.int8}


def open_graph(graph):
    """A function that computes a lowered graph as TensorRT would, and its tensors' shapes."""
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.disable_quant_qdq", "1")
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
    (source,), (target,) = session.get_inputs(), session.get_outputs()
    assert target.type == "tensor(float)"

    def compute(given):
        return session.run(["grid"], {"image": given.astype(INPUT_TYPES[source.type], "C")})[0]

    return compute, {source.name: source.shape, target.name: target.shape}


def cuda(name, *arguments):
    """Whether the driver call succeeded."""
    return getattr(ctypes.CDLL("libcuda.so.1"), name)(*arguments) == 0


def has_context():
    return cuda("cuMemGetInfo_v2", byref(c_size_t()), byref(c_size_t()))


def runtime_classes(version, script):
    class IExecutionContext:
        __slots__ = ("_addresses", "_callback", "_memory", "_session", "_shapes", "_warm")

        def __init__(self, graph, layout, memory):
            compute, shapes = open_graph(graph)
            self._shapes, self._memory, self._warm = shapes, memory, False
            self._addresses = addresses = {}

            def view(name, layout):
                (_, channels, *sides), (width, multiple) = shapes[name], LAYOUTS[layout]
                size = width * -(-channels // multiple) * multiple * math.prod(sides)
                memory = np.zeros(size, np.uint8)
                if cuda("sim_check_device_memory", c_void_p(addresses[name]), c_size_t(size)):
                    memory = np.asarray((ctypes.c_uint8 * size).from_address(addresses[name]))
                if layout == "LINEAR":
                    return memory.view(np.float32).reshape(shapes[name])
                return from_trunk_layout(memory, layout, shapes[name])

            def run(_):
                view("grid", "LINEAR")[:] = script.distort(compute(view("image", layout)))

            self._callback = HOST_FUNCTION(run)

        def __del__(self):
            cuda("cuMemFree_v2", self._memory)

        def set_tensor_address(self, name, memory):
            if script.fails("set_tensor_address") or name not in self._shapes or memory % 256:
                return False
            self._addresses[name] = memory
            return True

        def execute_async_v3(self, stream_handle):
            stream, capturing = c_void_p(stream_handle), c_int()
            cuda("cuStreamIsCapturing", stream, byref(capturing))
            ready = self._addresses.keys() == self._shapes.keys() and (self._warm or not capturing)
            self._warm = True
            return (
                ready
                and not script.fails("execute_async_v3")
                and cuda("cuLaunchHostFunc", stream, self._callback, None)
            )

    class ICudaEngine:
        __slots__ = ("_graph",)

        def __init__(self, graph):
            self._graph = graph

        def create_execution_context(self):
            memory = c_void_p()
            if script.fails("create_execution_context"):
                return None
            allocated = cuda("cuMemAlloc_v2", byref(memory), c_size_t(1024))
            return IExecutionContext(*self._graph, memory) if allocated else None

    class Runtime:
        __slots__ = ()

        def __init__(self, logger):
            script.start("Runtime", logger)

        def deserialize_cuda_engine(self, serialized_engine):
            built_with, *graph = pickle.loads(serialized_engine)
            if script.fails("deserialize_cuda_engine") or built_with != version:
                return None
            for warning in script.load_warnings:
                script.logger.log(script.logger.Severity.WARNING, warning)
            return ICudaEngine(graph) if has_context() else None

    return IExecutionContext, ICudaEngine, Runtime
