"""A GPU that is there, but that CUDA does not give us, is never taken for no GPU."""

import os
from pathlib import Path

import pytest

from tests.helpers import assert_refused
from yolo_edge import SetupError
from yolo_edge.runtime.cuda import driver as cuda
from yolo_edge.runtime.cuda import host

JETSON = ("nvmap", "nvhost-ctrl-gpu", "dri/renderD128")
DESKTOP = ("nvidiactl", "nvidia0")


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """`denied` gives the group of each device file that the user may not read."""

    def pose(files, status=cuda.NO_DEVICE, denied=(), release="6.8.0-generic"):
        def function(name):
            if status is None:
                raise OSError("libcuda.so.1: cannot open shared object file")
            return lambda *_: status

        for name in files:
            (tmp_path / "dev" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "dev" / name).touch()
        access = os.access
        monkeypatch.setattr(os, "access", lambda p, m: Path(p).name not in denied and access(p, m))
        monkeypatch.setattr(Path, "group", lambda path: denied[path.name])
        monkeypatch.setattr(host.platform, "release", lambda: release)
        monkeypatch.setattr(host, "ROOT", tmp_path)
        monkeypatch.setattr(cuda, "_function", function)
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES")

    return pose


@pytest.mark.parametrize("status", [cuda.NO_DEVICE, 999])
def test_a_user_outside_the_video_group_gets_no_cpu_engine(cli, workspace, machine, status):
    machine(JETSON, status, {"nvmap": "video", "renderD128": "render"})
    assert_refused(cli("build"), "dev/nvmap", "sudo usermod -aG render,video $USER")
    assert not Path("engines").exists()
    run = cli("doctor")
    assert_refused(run, "GPUs")
    assert "usermod" in run.out
    assert cli("build", "--backend", "cpu").status == 0


@pytest.mark.parametrize(
    ("files", "options", "message"),
    [
        (DESKTOP, {"denied": {"nvidiactl": "vglusers"}}, "usermod -aG vglusers"),
        (JETSON, {"denied": {"nvmap": "root"}}, "udev rule"),
        (DESKTOP, {}, "cannot open it.*nvidia-smi"),
        (DESKTOP, {"status": None}, "no working libcuda"),
        (JETSON, {}, "cannot open it.*`video` and `render`"),
        ((), {"status": None, "release": "5.10.120-tegra"}, "no working libcuda.*NVIDIA runtime"),
    ],
)
def test_each_fault_has_its_fix(machine, files, options, message):
    machine(files, **options)
    with pytest.raises(SetupError, match=message) as raised:
        cuda.gpu_count()
    assert files is DESKTOP or "nvidia-smi" not in str(raised.value)
    assert host.gpu_monitor() == ("`nvidia-smi`" if files is DESKTOP else "`tegrastats`")


@pytest.mark.parametrize(("files", "status"), [((), None), (("nvidiactl",), cuda.NO_DEVICE)])
def test_a_driver_alone_is_no_gpu(machine, files, status):
    machine(files, status)
    assert cuda.gpu_count() == 0


def test_a_gpu_can_be_hidden_on_purpose(machine, monkeypatch):
    machine(JETSON, denied={"nvmap": "video"})
    for hiding in ("", "-1", "none"):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", hiding)
        assert cuda.gpu_count() == 0
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    with pytest.raises(SetupError, match="usermod"):
        cuda.gpu_count()
