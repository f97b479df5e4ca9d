"""The rig can fail: each fault planted in a copy of the product is caught."""

import shutil

import pytest

from benchmarks.gpu_check import cases
from tests.gpu_sim.compile import build_runner
from tests.helpers import build_as, run_python
from tests.paths import KERNELS, ROOT
from tests.runtime.cuda.kernels.on_cpu import KernelFault, run_decode, run_preprocess
from yolo_edge.runtime.decode import Thresholds

BARRIER = "__syncthreads();"
BARRIERS = [
    (name, index)
    for name in ("preprocess.cu", "decode_nms.cu")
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
    "no first enqueue": ("backend.py", "self.detect(np.zeros", "(np.zeros"),
    "swapped pointers": (
        "kernels/launch.py",
        "self.grid, self._scratch",
        "self._scratch, self.grid",
    ),
    "swapped sizes": ("kernels/launch.py", "spec.boxes, spec.classes", "spec.classes, spec.boxes"),
    "a mistyped argument": ("kernels/launch.py", '"PPii"', '"PPiq"'),
    "unmapped memory": ("buffers.py", "gpu.cuda.host_alloc_flags.DEVICEMAP", "0"),
    "a short buffer": (
        "buffers.py",
        "mem_alloc(frame.size + VECTOR_BYTES)",
        "mem_alloc(frame.size)",
    ),
}
DETECT = """
import sys, yolo_edge
from yolo_edge.media.scenes import make_scene
assert yolo_edge.__file__.startswith(sys.argv[2])
print("started", flush=True)
with yolo_edge.Detector(sys.argv[1]) as detector:
    for size in (400, 300), (801, 599):
        assert sorted(detector(make_scene(228, *size).frame).class_ids) == [0, 1, 2]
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
        else:
            run_decode(runner, cases.typical_grid(0, spec), spec, Thresholds(0.001, 0.4, 100))
