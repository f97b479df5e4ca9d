"""Installing the stand-in driver and the TensorRT double in this process, and steering them."""

import ctypes
import os
import sys

from tests.gpu_sim.compile import HERE, build_driver
from tests.paths import ROOT

DESKTOP, JETSON = 0, 1
OUT_OF_MEMORY, LAUNCH_FAILED = 2, 719


class SimulatedDriver:
    def __init__(self):
        path = build_driver()
        self.library = ctypes.CDLL(str(path))  # from now on, what the name libcuda.so.1 means
        self.library.sim_calls.restype = self.library.sim_violations.restype = ctypes.c_char_p
        sys.path.insert(0, str(HERE / "doubles"))
        os.environ.pop("CUDA_VISIBLE_DEVICES", None)
        os.environ["LD_LIBRARY_PATH"] = str(path.parent)
        os.environ["PYTHONPATH"] = os.pathsep.join([str(HERE / "doubles"), str(ROOT)])

    def reset(self):
        self.library.sim_reset()

    def fail(self, call, after=0, times=1, status=LAUNCH_FAILED):
        self.library.sim_fail(call.encode(), after, times, status)

    def calls(self):
        lines = self.library.sim_calls().decode().splitlines()
        return {name: int(count) for name, count in map(str.split, lines)}

    def violations(self):
        return self.library.sim_violations().decode().splitlines()

    def live_resources(self):
        return self.library.sim_live_resources()

    def context_depth(self):
        return self.library.sim_context_depth()
