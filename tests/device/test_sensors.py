import time
from types import SimpleNamespace

import pynvml
import pytest

from tests.device.boards import BOARDS, INA, write_board
from yolo_edge.benchmarks import power
from yolo_edge.device import desktop, jetson
from yolo_edge.device.reading import Reading
from yolo_edge.device.system import open_sensors
from yolo_edge.runtime.cuda import host


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setattr(host, "ROOT", tmp_path)
    return tmp_path


@pytest.mark.parametrize("board", BOARDS)
def test_each_board(root, board):
    write_board(root, board)
    assert open_sensors(0)() == Reading("15W", 624.75, 1510.4, 51.5, False, BOARDS[board][3])
    assert jetson.Jetson().model == f"NVIDIA Jetson {board}"
    (root / "sys/class/thermal/cooling_device1/cur_state").write_text("3")
    assert open_sensors(None)().throttled


def test_only_new_overcurrent_events_are_throttling(root):
    write_board(root, "Orin Nano")
    counters = root / "sys/class/hwmon/hwmon3"
    counters.mkdir(parents=True)
    for alarm in (1, 2, 3):
        (counters / f"oc{alarm}_event_cnt").write_text("27\n")
    read = open_sensors(0)
    assert read().throttled is False
    for alarm in (1, 2, 3):
        (counters / f"oc{alarm}_event_cnt").write_text("28\n")
        assert [read().throttled, read().throttled] == [True, False]
    (root / "sys/class/thermal/cooling_device1/cur_state").write_text("3")
    assert read().throttled


def test_a_rail_that_cannot_be_read_gives_no_partial_sum(root):
    write_board(root, "AGX Orin")
    (root / INA / "1-0040/hwmon/hwmon1/curr1_input").unlink()
    assert open_sensors(0)()[3:6] == (51.5, False, None)


def test_a_container_has_only_nulls(root):
    assert jetson.Jetson().read() == open_sensors(0)() == Reading()


def test_a_desktop_is_read_through_nvml(root, monkeypatch):
    def unsupported(*_):
        raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)

    answers = {
        "nvmlInit": lambda: None,
        "nvmlDeviceGetHandleByPciBusId": lambda address: {"0000:41:00.0": 5}[address],
        "nvmlDeviceGetEnforcedPowerLimit": lambda _: 320_000,
        "nvmlDeviceGetCurrentClocksThrottleReasons": lambda _: (
            pynvml.nvmlClocksThrottleReasonGpuIdle
        ),
        "nvmlDeviceGetClockInfo": lambda *_: 1980,
        "nvmlDeviceGetTemperature": unsupported,
        "nvmlDeviceGetPowerUsage": lambda _: 71_500,
        "nvmlDeviceGetMemoryInfo": lambda _: SimpleNamespace(used=5e8),
    }
    for name, answer in answers.items():
        monkeypatch.setattr(pynvml, name, answer)  # which fails for a name that NVML lacks
    cuda = SimpleNamespace(Device=lambda _: SimpleNamespace(pci_bus_id=lambda: "0000:41:00.0"))
    monkeypatch.setattr(desktop, "open_gpu", lambda _: SimpleNamespace(cuda=cuda))
    assert open_sensors(0)() == Reading("320 W limit", 1980, None, None, False, 71.5, 500)
    assert open_sensors(None)() == Reading()


def test_joules_are_watts_over_the_frame_rate(monkeypatch):
    monkeypatch.setattr(power, "SETTLING_SECONDS", 0)
    monkeypatch.setattr(power, "SECONDS", 0.1)
    readings = iter([Reading(watts=1), *[Reading(watts=8), Reading(watts=12, throttled=True)] * 10])
    frames, start = [], time.perf_counter()
    load = power.measure_load(lambda: frames.append(0), lambda: next(readings), fps=200)
    assert (load["watts"], load["throttled"], load["gpu_mhz"]) == (10, True, None)
    assert 10 * 0.1 <= load["joules_per_frame"] * len(frames) <= 10 * (time.perf_counter() - start)
