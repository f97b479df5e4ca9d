"""An engine on a GPU with the same name, and another number of SMs."""

import json
from pathlib import Path

import pytest

from tests.device.boards import write_board
from tests.gpu_sim.control import DESKTOP, JETSON
from tests.helpers import assert_refused
from yolo_edge import Detector, ModelError
from yolo_edge.runtime.cuda import host
from yolo_edge.runtime.cuda.device import open_gpu

ENGINE = Path("engines/shapes.fp16.engine")
RECORD = Path("engines/shapes.fp16.engine.json")
REBUILD = "yolo-edge build export/shapes.onnx --fp16"
OTHER_DEVICE = (
    "Using an engine plan file across different models of devices is not supported and is likely "
    "to affect performance or even cause errors or deadlock."
)


@pytest.fixture
def switch_mode(cli, workspace, tmp_path, monkeypatch):
    """Build in the 15W mode, on 8 SMs."""
    write_board(tmp_path, "AGX Orin")
    monkeypatch.setattr(host, "ROOT", tmp_path)
    assert cli("build", "--device", JETSON).status == 0

    def switch(mode, multiprocessors):
        (tmp_path / "var/lib/nvpmodel/status").write_text(f"pmode:{mode:04}")
        monkeypatch.setattr(open_gpu(JETSON), "multiprocessors", multiprocessors)

    return switch


def detect(cli, shapes_voc):
    return cli("detect", shapes_voc / "JPEGImages/500.png", "--device", JETSON)


def test_fewer_sms_are_refused_until_it_is_rebuilt(cli, switch_mode, shapes_voc):
    switch_mode(3, 4)
    modes = "built for 8 SMs in power mode 15W", "now has 4 SMs in power mode 3"
    assert_refused(detect(cli, shapes_voc), *modes, "nvpmodel", REBUILD)
    cli("build", "--device", JETSON)
    assert detect(cli, shapes_voc).status == 0


def test_more_sms_get_a_warning(cli, switch_mode, shapes_voc):
    switch_mode(0, 16)
    with pytest.warns(RuntimeWarning, match=f"8 SMs.*15W.*16 SMs.*MAXN.*{REBUILD}"):
        Detector(ENGINE, device=JETSON).close()
    run = detect(cli, shapes_voc)
    assert run.status == 0
    assert f"\nWarning: {ENGINE} was built for 8 SMs" in run.err


def test_another_mode_with_as_many_sms_is_no_matter(cli, switch_mode, shapes_voc):
    switch_mode(0, 8)
    run = detect(cli, shapes_voc)
    assert (run.status, "Warning" in run.err) == (0, False)


def test_a_desktop_is_told_of_no_power_mode(cli, workspace, monkeypatch):
    cli("build")
    monkeypatch.setattr(open_gpu(DESKTOP), "multiprocessors", 14)
    with pytest.raises(ModelError, match=r"for 28 SMs, but .* has 14 SMs\. [^`]*Rebuild"):
        Detector(ENGINE)


@pytest.mark.filterwarnings("error")
def test_a_record_with_no_count_opens_with_tensorrts_own_warning(cli, workspace, use_tensorrt):
    script = use_tensorrt()
    cli("build")
    script.load_warnings = ["CUDA lazy loading is not enabled.", OTHER_DEVICE]
    Detector(ENGINE).close()  # the count is the same, so the warning is about something harmless
    record = json.loads(RECORD.read_text())
    assert record.pop("built_for") == {"multiprocessors": 28, "power_mode": None}
    RECORD.write_text(json.dumps(record))
    with pytest.warns(RuntimeWarning, match=f"deadlock. Rebuild.*{REBUILD}"):
        Detector(ENGINE).close()
    script.load_warnings.pop()
    Detector(ENGINE).close()
