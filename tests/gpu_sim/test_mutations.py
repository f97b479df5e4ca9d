"""The rig can fail: each fault planted in a copy of the product is caught."""

import shutil

import numpy as np
import pytest

from benchmarks.gpu_check import cases, seeded_ends
from benchmarks.gpu_check.correctness import CheckError
from tests.gpu_sim.compile import build_runner
from tests.helpers import build_as, run_python
from tests.paths import KERNELS, ROOT
from tests.runtime.cuda.kernels import on_cpu
from tests.runtime.cuda.kernels.on_cpu import (
    KernelFault,
    check_head,
    check_stem,
    run_decode,
    run_preprocess,
)
from yolo_edge.runtime.decode import Thresholds

BARRIER = "__syncthreads();"
BARRIERS = [
    (name, index)
    for name in ("preprocess.cu", "head.cu", "decode_nms.cu")
    for index in range((KERNELS / name).read_text().count(BARRIER))
]
FAULTS = {
    "no wait": ("backend.py", "spin_on_stream(self.stream.handle)", "pass"),
    "one poll": ("driver.py", "NOT_READY:\n        pass", "NOT_READY:\n        return"),
    "no context push": (
        "backend.py",
        "with self.gpu:\n                return",
        "if 1:\n                return",
    ),
    "no first enqueue": ("backend.py", "self.detect(Task(np.zeros", "(Task(np.zeros"),
    "swapped pointers": (
        "kernels/launch.py",
        "grid, self._scratch",
        "self._scratch, grid",
    ),
    "swapped sizes": ("kernels/launch.py", "spec.boxes, spec.classes", "spec.classes, spec.boxes"),
    "a mistyped argument": ("kernels/launch.py", '"PPiiifff"', '"PPiiqfff"'),
    "unmapped memory": ("buffers.py", "gpu.cuda.host_alloc_flags.DEVICEMAP", "0"),
    "a short buffer": (
        "buffers.py",
        "mem_alloc(frame.size + VECTOR_BYTES)",
        "mem_alloc(frame.size)",
    ),
}
DETECT = """
import cv2, sys, yolo_edge
from yolo_edge.media.scenes import make_scene
assert yolo_edge.__file__.startswith(sys.argv[2])
print("started", flush=True)
with yolo_edge.Detector(sys.argv[1]) as detector:
    frames = [make_scene(228, *size).frame for size in ((400, 300), (801, 599))]
    for frame in *frames, cv2.resize(frames[0], (3001, 127)):  # all of the last one is uploaded
        assert sorted(detector(frame).class_ids) == [0, 1, 2]
"""


@pytest.fixture(scope="module")
def desktop_engine(tmp_path_factory):
    path = tmp_path_factory.mktemp("engine") / "demo.engine"
    build_as(cases.DEMO_EXPORT, path, "fp32", backend="tensorrt")
    return path


@pytest.mark.parametrize("fault", [None, *FAULTS])
def test_a_fault_in_the_loop(desktop_engine, tmp_path, fault):
    shutil.copytree(ROOT / "yolo_edge", tmp_path / "yolo_edge")
    if fault:
        name, old, new = FAULTS[fault]
        path = tmp_path / "yolo_edge/runtime/cuda" / name
        assert path.read_text().count(old) == 1
        path.write_text(path.read_text().replace(old, new))
    program = f"import sys, warnings; sys.path.insert(0, {str(tmp_path)!r})\n"
    program += "warnings.simplefilter('error', RuntimeWarning)"
    run = run_python(program + DETECT, desktop_engine, tmp_path)
    assert run.stdout == "started\n"
    assert (run.returncode != 0) == bool(fault), run.stderr


@pytest.mark.parametrize(("name", "index"), BARRIERS)
def test_a_missing_barrier(tmp_path, name, index):
    kernels = shutil.copytree(KERNELS, tmp_path / "kernels")
    parts = (kernels / name).read_text().split(BARRIER)
    (kernels / name).write_text(BARRIER.join(parts[: index + 1]) + BARRIER.join(parts[index + 1 :]))
    runner, spec = build_runner("thread", kernels), cases.make_spec(size=16)
    with pytest.raises(KernelFault, match="ThreadSanitizer"):
        if name == "preprocess.cu":
            run_preprocess(runner, cases.random_frame(0, 200, 100), spec)
        elif name == "head.cu":
            check_head(runner, *seeded_ends.HEADS["50,176 columns"](np.int8))
        else:
            run_decode(runner, cases.typical_grid(0, spec), spec, Thresholds(0.001, 0.4, 100))


KERNEL_FAULTS = {
    "a swapped fragment of pixels": (
        "stem.cu",
        '"r"(right.x), "r"(left.y)',
        '"r"(left.y), "r"(right.x)',
    ),
    "a swapped fragment of weights": ("stem.cu", "{%8,%9}", "{%9,%8}"),
    "a pool that misses a corner": ("stem.cu", "bottom[2]", "bottom[0]"),
    "no saturation": ("stem.cu", ", 127)", ", 1270)"),
    "a store past the edge": ("stem.cu", "x < shape.width && ", ""),
    "swapped halves of a product": ("head.cu", "dp2a.lo", "dp2a.hi"),
    "a forgotten slice": ("head.cu", "if (start) sum", "if (0) sum"),
    "one warp's peak": ("head.cu", "warp_peaks[threadIdx.x % 32]", "warp_peaks[0]"),
}
LAYOUT_FAULTS = {
    "a wrong border": ("target.border * (target.pitch + 1)", "target.border * target.pitch"),
    "a border for TensorRT": ("else (0, stem.scale)", "else (1, stem.scale)"),
    "swapped fragments": ("(0, 5, 2, 1, 4, 6, 3, 7)", "(0, 5, 2, 1, 4, 3, 6, 7)"),
}


def check_both_ends(runner):
    for int8 in (False, True):
        check_stem(runner, *seeded_ends.STEMS["Fast YOLO's, odd sizes"](int8=int8))
    check_head(runner, *seeded_ends.HEADS["50,176 columns"](np.int8))


@pytest.mark.parametrize("fault", KERNEL_FAULTS)
def test_a_fault_in_a_kernel(tmp_path, fault):
    (name, old, new), kernels = KERNEL_FAULTS[fault], tmp_path / "kernels"
    kernels.mkdir()
    for path in (KERNELS / "halves.h", KERNELS / "stem.cu", KERNELS / "head.cu"):
        shutil.copy(path, kernels)
    assert (kernels / name).read_text().count(old) == 1
    (kernels / name).write_text((kernels / name).read_text().replace(old, new))
    runner = build_runner(kernels=kernels)
    with pytest.raises((CheckError, KernelFault)):
        check_both_ends(runner)


@pytest.mark.parametrize("fault", LAYOUT_FAULTS)
def test_a_fault_in_a_layout(monkeypatch, fault):
    (old, new), source = LAYOUT_FAULTS[fault], (KERNELS / "stem_layout.py").read_text()
    check_both_ends(build_runner())
    assert source.count(old) == 1
    names = {}
    exec(source.replace(old, new), names)
    monkeypatch.setattr(on_cpu, "stem_program", names["stem_program"])
    with pytest.raises((CheckError, ValueError)):
        check_both_ends(build_runner())
