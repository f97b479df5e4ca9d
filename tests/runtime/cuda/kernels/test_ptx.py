import re
import subprocess
import sys

import pytest

from tests.paths import ROOT, tool
from yolo_edge.runtime.cuda.kernels.loaded import PTX_PATH, STEM_PTX_PATH

KERNELS = {
    PTX_PATH: {"preprocess", "dense_int8", "dense_fp16", "arrange_grid", "decode_nms"},
    STEM_PTX_PATH: {f"stem_{steps}_{tiles}" for steps in (3, 9, 13) for tiles in (2, 4)},
}
GPUS = (72, 75, 80, 86, 87, 89, 90, 100, 110, 120)
OLDEST = {PTX_PATH: 72, STEM_PTX_PATH: 80}


def test_the_ptx_is_not_stale(tmp_path):
    nvrtc = tool("cuda/nvidia/cuda_nvrtc/lib/libnvrtc.so.11.2")
    subprocess.run([sys.executable, ROOT / "scripts/build_ptx.py", nvrtc, tmp_path], check=True)
    is_fresh = all((tmp_path / ptx.name).read_text() == ptx.read_text() for ptx in KERNELS)
    assert is_fresh, "the kernels changed: run `make ptx`"


@pytest.mark.parametrize("ptx", KERNELS)
def test_jetpack_5_can_load_it(ptx):
    header = re.search(r"\.version (\d+)\.(\d+)\n\.target (\w+)", ptx.read_text())
    assert (int(header[1]), int(header[2])) <= (7, 4)
    assert header[3] == f"sm_{OLDEST[ptx]}"


@pytest.mark.parametrize(("ptx", "gpu"), [(p, n) for p in KERNELS for n in GPUS if n >= OLDEST[p]])
def test_it_assembles(ptx, gpu, tmp_path):
    ptxas = tool(f"cuda/nvidia/{'cuda_nvcc' if gpu == 72 else 'cu13'}/bin/ptxas")
    command = [ptxas, "-v", f"-arch=sm_{gpu}", ptx, "-o", tmp_path / "cubin"]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert set(re.findall(r"entry function '(\w+)'", report)) == KERNELS[ptx]
    if gpu == 87:
        assert re.findall(r"(\d+) bytes spill", report) == ["0", "0"] * len(KERNELS[ptx])
