"""Prints each way in which the double differs from the real bindings on the path.

Run in a process of its own, once per version.
"""

import enum
import inspect
import re

import tensorrt_bindings as real

from tests.gpu_sim.tensorrt_double import LIBRARY_TACTICS, WEAK_TYPING_FLAGS, pose_as
from yolo_edge.runtime.tensorrt.library import fresh_logger, logged_cause
from yolo_edge.targets.tensorrt.progress import build_progress

# What the product asks about, or must not touch, because some version lacks it.
OPTIONAL = (
    *(("BuilderFlag", flag) for flag in WEAK_TYPING_FLAGS),
    *(("TacticSource", source) for source in LIBRARY_TACTICS),
    ("NetworkDefinitionCreationFlag", "EXPLICIT_BATCH"),
    ("IBuilderConfig", "progress_monitor"),
    ("ILayer", "precision"),
    ("ITensor", "dynamic_range"),
)
CALLBACKS = ("phase_start", "step_complete", "phase_finish")


def overloads(function):
    """The parameter names of each overload, from pybind11's docstring, with the required ones."""
    for parameters in re.findall(
        r"^(?:\d+\. )?\w+\((self: .*)\) ->", function.__doc__, re.MULTILINE
    ):
        found = re.findall(r"(?:^|, )(\w+): (.*?)(?=, \w+: |$)", parameters)
        yield [name for name, _ in found], [name for name, rest in found if " = " not in rest]


def compare_function(ours, theirs):
    names = list(inspect.signature(ours).parameters)
    if not any(a[: len(names)] == names and len(b) <= len(names) for a, b in overloads(theirs)):
        print(f"{ours.__qualname__} takes {names}, not {list(overloads(theirs))}")


def compare(ours, theirs):
    members = ours.__members__ if isinstance(ours, enum.EnumMeta) else vars(ours)
    for name, member in members.items():
        has_arguments = name == "__init__" and member.__code__.co_name == name
        if name.startswith("_") and not (has_arguments and ours.__name__ in CONSTRUCTED):
            continue
        if not hasattr(theirs, name):
            print(f"{ours.__name__}.{name} does not exist")
        elif isinstance(member, enum.IntEnum) and member != int(getattr(theirs, name)):
            print(f"{ours.__name__}.{name} is not {int(member)}")
        elif inspect.isclass(member):
            compare(member, getattr(theirs, name))
        elif inspect.isfunction(member):
            compare_function(member, getattr(theirs, name))


CONSTRUCTED = ("Builder", "OnnxParser", "Runtime")
double = pose_as(real.__version__)
compare(double, real)
for owner, name in OPTIONAL:
    if hasattr(getattr(double, owner), name) != hasattr(getattr(real, owner), name):
        print(f"{owner}.{name} exists in only one")
if (double.ITensor.dtype.fset is None) != (real.ITensor.dtype.fset is None):
    print("ITensor.dtype can be set in only one")
if real.ITensor.allowed_formats.fset is None:
    print("ITensor.allowed_formats cannot be set")
if hasattr(double, "IProgressMonitor") != hasattr(real, "IProgressMonitor"):
    print("IProgressMonitor exists in only one")

# The product's subclasses, made from the real bases and called through them.
real.ILogger.log(fresh_logger(real), real.ILogger.Severity.ERROR, "heard")
if "heard" not in logged_cause():
    print("the logger is not called")
config = double.IBuilderConfig()
with build_progress(real, config):
    for name in CALLBACKS if hasattr(real, "IProgressMonitor") else ():
        ours = getattr(type(config.progress_monitor), name)
        compare_function(ours, getattr(real.IProgressMonitor, name))
print(f"compared with {real.__version__}")
