import importlib
import sys

import pytest

from tests.device.boards import write_board
from tests.helpers import assert_refused
from yolo_edge.device import self_test
from yolo_edge.runtime.cuda import host


def test_a_sound_machine(cli, device):
    run = cli("doctor", "--device", device)
    assert run.status == 0
    assert "agree with numpy" in run.out
    assert "TensorRT     10.3" in run.out


@pytest.mark.parametrize("command", ["doctor", "build"])
def test_a_tensorrt_for_a_newer_cuda_than_the_drivers(cli, workspace, use_tensorrt, command):
    use_tensorrt().failing.update(Runtime=0, Builder=0)
    run = cli(command)
    assert_refused(run, "TensorRT")
    assert 'pip install ".[tensorrt-cu12]"' in run.out + run.err


def test_a_kernel_that_disagrees(cli, monkeypatch):
    decode = self_test.decode
    monkeypatch.setattr(self_test, "decode", lambda grid, *rest: decode(grid * 1.01, *rest))
    assert_refused(cli("doctor"), "Kernels")


@pytest.mark.parametrize(
    ("module", "error", "fix"),
    [
        ("tensorrt", "libnvdla_compiler.so: cannot open", "apt install nvidia-l4t-dla-compiler"),
        ("tensorrt", "No module named", "--system-site-packages"),
        ("pycuda.driver", "No module named", "PATH=/usr/local/cuda/bin"),
    ],
)
def test_each_missing_part_has_its_fix(cli, monkeypatch, module, error, fix):
    def import_module(name, *rest):
        if name == module:
            raise ImportError(error)
        return real(name, *rest)

    real = importlib.import_module
    monkeypatch.setattr(importlib, "import_module", import_module)
    run = cli("doctor")
    assert (run.status, fix in run.out) == (2, True)


def test_a_jetson_that_pip_has_broken(cli, tmp_path, monkeypatch):
    write_board(tmp_path, "Orin Nano")
    monkeypatch.setattr(host, "ROOT", tmp_path)
    monkeypatch.setattr(sys.modules["numpy"], "__version__", "2.1.0")
    run = cli("doctor")
    assert_refused(run, "numpy, OpenCV")
    for text in ("6 (Jetson Linux 36.4.3)", "15W", 'install "numpy<2"', "pip uninstall opencv"):
        assert text in run.out


def test_bench_splits_a_gpu_frame(cli, workspace):
    cli("build")
    run = cli("bench", "engines/shapes.fp16.engine", "--frame-size", "64x48")
    assert run.status == 0
    assert all(stage in run.out for stage in ("copy", "preprocess", "network", "decode"))
