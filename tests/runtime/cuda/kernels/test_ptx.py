import re
import subprocess
import sys

import pytest

from tests.paths import ROOT, tool
from yolo_edge.runtime.cuda.kernels.launch import PTX_PATH


def test_the_ptx_is_not_stale(tmp_path):
    nvrtc = tool("cuda/nvidia/cuda_nvrtc/lib/libnvrtc.so.11.2")
    subprocess.run(
        [sys.executable, ROOT / "scripts/build_ptx.py", nvrtc, tmp_path / "k"], check=True
    )
    is_fresh = (tmp_path / "k").read_text() == PTX_PATH.read_text()
    assert is_fresh, "the kernels changed: run `make ptx`"


def test_jetpack_5_can_load_it():
    header = re.search(r"\.version (\d+)\.(\d+)\n\.target (\w+)", PTX_PATH.read_text())
    assert (int(header[1]), int(header[2])) <= (7, 4)
    assert header[3] == "sm_72"


@pytest.mark.parametrize("target", [72, 75, 87, 90, 110, 120])
def test_it_assembles(target, tmp_path):
    ptxas = tool(f"cuda/nvidia/{'cuda_nvcc' if target == 72 else 'cu13'}/bin/ptxas")
    command = [ptxas, "-v", f"-arch=sm_{target}", PTX_PATH, "-o", tmp_path / "cubin"]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert sorted(re.findall(r"entry function '(\w+)'", report)) == ["decode_nms", "preprocess"]
