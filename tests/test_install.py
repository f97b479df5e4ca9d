"""What a user installs, outside the checkout."""

import shutil
import subprocess
import sys
import sysconfig
from importlib.metadata import requires

import pytest
from packaging.requirements import Requirement

from tests.paths import ROOT

JETPACKS = {5: ("3.8", "2_31"), 6: ("3.10", "2_35"), 7: ("3.12", "2_39")}  # Python and glibc
OTHER_HOST = "6.8.0-51-generic"  # the kernel that pip sees while a Jetson's image is built on a PC


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def requirements(extras, release="5.15.148-tegra", machine="aarch64"):
    host = {"platform_release": release, "platform_machine": machine}
    return [
        f"{wanted.name}{wanted.specifier}"
        for wanted in map(Requirement, requires("yolo-edge"))
        if not wanted.marker
        or any(wanted.marker.evaluate({**host, "extra": extra}) for extra in extras.split(","))
    ]


@pytest.mark.parametrize("form", ["wheel", pytest.param("git", marks=pytest.mark.slow)])
def test_it_runs_the_demo(tmp_path, form):
    source = f"git+file://{ROOT}"
    if form == "wheel":
        shutil.copytree(ROOT / "yolo_edge", tmp_path / "source/yolo_edge")
        for name in ("pyproject.toml", "README.md", "LICENSE"):
            shutil.copy(ROOT / name, tmp_path / "source")
        run(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", tmp_path, tmp_path / "source")
        (source,) = tmp_path.glob("*.whl")
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", tmp_path / "site", source)
    for name in ("py.typed", "runtime/cuda/kernels/kernels.ptx", "benchmarks/report.html"):
        assert (tmp_path / "site/yolo_edge" / name).is_file()
    # Without `site`, the checkout's editable install is out of sight, and the libraries are not.
    paths = {"PYTHONPATH": f"{tmp_path / 'site'}:{sysconfig.get_path('purelib')}"}
    assert "mAP" in run(sys.executable, "-S", "-m", "yolo_edge", "demo", cwd=tmp_path, env=paths)


@pytest.mark.parametrize(
    ("extras", "release"),
    [("jetson,cpu", "5.15.148-tegra"), ("tensorrt,cpu", "5.10.120-tegra"), ("jetson", OTHER_HOST)],
)
def test_a_jetson_keeps_its_own_packages(extras, release):
    wanted = requirements(extras, release)
    assert {"numpy<2", "pycuda>=2024.1", "onnx>=1.17"} <= set(wanted)
    assert not [name for name in wanted if name.startswith(("opencv", "tensorrt", "torch"))]


@pytest.mark.parametrize("machine", ["x86_64", "aarch64"])
@pytest.mark.parametrize("extra", ["export", "cpu", "tensorrt", "tensorrt-cu12"])
def test_any_other_machine_gets_opencv_and_its_own_tensorrt(machine, extra):
    names = {Requirement(wanted).name for wanted in requirements(extra, OTHER_HOST, machine)}
    assert "opencv-python-headless" in names
    assert names & {"tensorrt", "tensorrt-cu12"} == {extra} - {"export", "cpu"}


@pytest.mark.slow
@pytest.mark.parametrize("jetpack", JETPACKS)
def test_each_jetpack_resolves_for_aarch64(jetpack):
    python, glibc = JETPACKS[jetpack]
    command = [sys.executable, "-m", "uv", "pip", "compile", "-", "--system-certs", "--no-annotate"]
    command += ["--python-version", python, "--python-platform", f"aarch64-manylinux_{glibc}"]
    command += ["--only-binary", ":all:"]
    command += ["-c", ROOT / f"engines/jetpack{jetpack}.txt", "--no-header"]
    # pycuda has no wheels, and cannot state its needs without CUDA's toolkit.
    wanted = [name for name in requirements("jetson", OTHER_HOST) if not name.startswith("pycuda")]
    wanted += ["numba>=0.58", "onnxruntime>=1.19"]
    pins = run(*command, input="\n".join([*wanted, "pytools", "platformdirs", "mako"])).split()
    assert any(pin.startswith("numpy==1.") for pin in pins)
    assert not [pin for pin in pins if pin.startswith(("opencv", "tensorrt", "torch"))]
