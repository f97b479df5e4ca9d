import gc
import os
import subprocess
import sys
from collections import namedtuple
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from benchmarks.gpu_check.cases import DEMO_EXPORT
from tests.gpu_sim.control import DESKTOP, JETSON, SimulatedDriver
from tests.gpu_sim.tensorrt_double import pose_as
from tests.helpers import build_as
from tests.paths import shared
from yolo_edge import Detector
from yolo_edge.cli.main import main
from yolo_edge.demo.dataset import write_split

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

TESTS = Path(__file__).parent
SIMULATION_ONLY = ("gpu_sim",)
BOTH_BACKENDS = ("runtime/test_detector.py", "runtime/test_interruptions.py")
WORKSTATION_ONLY = (
    *("checkpoints", "export", "models", "runtime/cuda/kernels", "training"),
    *("test_docs.py", "test_install.py", "test_shared_model.py"),
    *("benchmarks/test_demo_export.py", "cli/test_demo.py", "metrics/test_outside_evaluator.py"),
    *("metrics/test_against_supervision.py", "media/test_rover_example.py"),
    *("gpu_sim/test_every_network.py", "gpu_sim/test_mutations.py"),
    "gpu_sim/test_parity.py",
    *("targets/test_lowered_networks.py", "targets/test_nvidia_builder.py"),
    "targets/test_split.py",
)

Run = namedtuple("Run", "status out err")


def pytest_addoption(parser):
    parser.addoption("--gpu-sim", action="store_true", help="test the GPU path, simulated")
    parser.addoption("--robot", action="store_true", help="leave out what a robot does not need")


def pytest_configure(config):
    # Whatever GPU this machine has, the tests see the simulated ones or none.
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    config.driver = SimulatedDriver() if config.option.gpu_sim else None


def pytest_ignore_collect(collection_path, config):
    if not collection_path.is_file():
        return None
    name = collection_path.relative_to(TESTS).as_posix()
    if config.option.robot and name.startswith(WORKSTATION_ONLY):
        return True
    if name.startswith(BOTH_BACKENDS):
        return None
    return name.startswith(SIMULATION_ONLY) != config.option.gpu_sim or None


def pytest_generate_tests(metafunc):
    if "device" in metafunc.fixturenames:
        simulated = metafunc.config.option.gpu_sim
        devices = {"desktop": DESKTOP, "jetson": JETSON} if simulated else {"cpu": 0}
        metafunc.parametrize("device", devices.values(), ids=list(devices), scope="session")


@pytest.fixture(autouse=True)
def driver(pytestconfig):
    """Under simulation, every test must break no rule of the driver's and leak nothing."""
    simulated = pytestconfig.driver
    if simulated is None:
        yield None
        return
    simulated.reset()
    before = simulated.live_resources()
    yield simulated
    gc.collect()
    assert simulated.violations() == []
    assert simulated.live_resources() == before
    assert simulated.context_depth() == 0


@pytest.fixture
def use_tensorrt(monkeypatch):
    """Pose as a version, and return the script that steers it."""

    def use(version="10.3.0"):
        monkeypatch.setitem(sys.modules, "tensorrt", pose_as(version))
        return sys.modules["tensorrt"]._script

    return use


@pytest.fixture(scope="session")
def engine(pytestconfig, tmp_path_factory, device):
    """The demo model in FP32, for the backend under test."""
    on_gpu = pytestconfig.option.gpu_sim
    path = tmp_path_factory.mktemp("engine") / ("demo.engine" if on_gpu else "demo.onnx")
    build_as(DEMO_EXPORT, path, "fp32", backend="tensorrt" if on_gpu else "cpu", device=device)
    return path


@pytest.fixture
def open_detector(engine, device):
    opened = []

    def open_one(**options):
        opened.append(Detector(engine, **{"device": device, **options}))
        return opened[-1]

    yield open_one
    for detector in opened:
        detector.close()


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Run yolo-edge in an empty folder. A traceback fails the test."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit_info:
            main(list(map(str, arguments)))
        return Run(exit_info.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def quick_timeouts(monkeypatch):
    """For the cameras that the tests serve."""
    monkeypatch.setattr("yolo_edge.media.stream.TIMEOUT", 1.0)
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def workspace(cli):
    """The current folder, as `export` leaves it."""
    Path("export").mkdir()
    Path("export/shapes.onnx").write_bytes(DEMO_EXPORT.read_bytes())


@pytest.fixture(scope="session")
def shapes_voc(tmp_path_factory):
    folder = tmp_path_factory.mktemp("voc")
    write_split(folder, "test", range(500, 520))
    return folder


@pytest.fixture(scope="session")
def fast_yolo(tmp_path_factory):
    """A folder with the trained model's two files, calib.txt, and ckpt.onnx."""
    from yolo_edge.export import export_checkpoint

    folder, voc = tmp_path_factory.mktemp("fast-yolo"), shared("voc")
    subprocess.run([sys.executable, "-B", shared("fast-yolo/unpack.py"), folder], check=True)
    ids = (voc / "ImageSets/Main/calib.txt").read_text().split()
    (folder / "calib.txt").write_text("".join(f"{voc}/JPEGImages/{i}.jpg\n" for i in ids))
    export_checkpoint(folder / "ckpt.pt", folder / "ckpt.onnx")
    return folder


@pytest.fixture(scope="session")
def calibrated_fast_yolo(fast_yolo):
    from yolo_edge.export import export_checkpoint

    path = fast_yolo / "calibrated.onnx"
    export_checkpoint(fast_yolo / "ckpt.pt", path, calib=fast_yolo / "calib.txt")
    return path
