import importlib
import json
import os

import pytest

from benchmarks.gpu_check.cases import DEMO_EXPORT
from benchmarks.gpu_check.correctness import CheckError
from benchmarks.gpu_check.engine_race import FORMS, build_form, race_forms
from benchmarks.gpu_check.report import print_report
from benchmarks.gpu_check.with_tensorrt import check_engine, engine_path, time_trtexec
from tests.gpu_sim.control import DESKTOP, JETSON
from tests.helpers import run_python


@pytest.mark.parametrize(("index", "with_tensorrt"), [(DESKTOP, True), (JETSON, False)])
def test_the_gpu_command_passes_and_reports_no_simulated_timings(tmp_path, index, with_tensorrt):
    program = "" if with_tensorrt else "import sys; sys.modules['tensorrt'] = None; "
    program += "import benchmarks.gpu_check.__main__"
    run = run_python(
        program, "--device", index, "--race", DEMO_EXPORT, "--json", tmp_path / "report.json"
    )
    assert run.returncode == 0, run.stdout + run.stderr
    report = json.loads((tmp_path / "report.json").read_text())
    statuses = {name: check["status"] for name, check in report["checks"].items()}
    engines = [f"TensorRT {x}" for x in ("fp32", "fp16", "fp16, whole", "int8", "int8, whole")]
    parts = ["whole GPU", "8 SMs"] if index == DESKTOP else ["whole GPU"]
    races = [f"demo, {part}, {precision}" for part in parts for precision in ("fp16", "int8")]
    for name in (*engines, *(f"{race}: {form}" for race in races for form in FORMS)):
        assert statuses.pop(name) == ("passed" if with_tensorrt else "skipped")
    assert statuses.pop("demo, 8 SMs") == ("passed" if index == DESKTOP else "skipped")
    assert {f"{race}: timings" in statuses for race in races} == {with_tensorrt}
    assert {"stem", "head"} < set(statuses)
    assert ("int8 timings" in statuses) == with_tensorrt
    assert statuses.pop("beside torch") == statuses.pop("frames on the GPU") == "skipped"
    assert set(statuses.values()) == {"passed"}
    assert report["timings"] == []
    assert "stands in for the engine" in run.stdout
    assert "p50" not in run.stdout
    assert "PyCUDA" not in run.stderr


BROKEN_TENSORRT = """
import os, sys
from tests.gpu_sim import builder_rules
from tests.gpu_sim.tensorrt_double import pose_as

def refusal(graph, flags, version):
    if not flags:
        os._exit(134)
    return None if "INT8" in flags else "no FP16 | today"

builder_rules.refusal = refusal
sys.modules[__name__] = pose_as("8.5.2.2")
"""


def test_a_build_that_fails_or_crashes_hides_no_other_row(tmp_path):
    (tmp_path / "tensorrt.py").write_text(BROKEN_TENSORRT)
    paths = {"PYTHONPATH": f"{tmp_path}{os.pathsep}{os.environ['PYTHONPATH']}"}
    program = "import benchmarks.gpu_check.__main__"
    run = run_python(program, "--json", tmp_path / "report.json", env={**os.environ, **paths})
    assert run.returncode == 1, run.stdout + run.stderr
    checks = json.loads((tmp_path / "report.json").read_text())["checks"]
    failed = [name for name, check in checks.items() if check["status"] == "FAILED"]
    assert failed == ["TensorRT fp32", "TensorRT fp16", "TensorRT fp16, whole"]
    assert "crashed" in checks["TensorRT fp32"]["detail"]
    assert r"no FP16 \| today" in run.stdout
    for name in ("TensorRT int8", "int8 timings", "kernel timings", "frame timings"):
        assert checks[name]["status"] == "passed"
    assert "fp16 timings" not in checks


UNCAPTURABLE_TENSORRT = """
import sys
from tests.gpu_sim.tensorrt_double import pose_as

trt = sys.modules[__name__] = pose_as("10.3.0")
enqueue = trt.IExecutionContext.execute_async_v3
calls = []

def fail_in_the_capture(context, stream_handle):  # the second enqueue is the captured one
    calls.append(stream_handle)
    return len(calls) != 2 and enqueue(context, stream_handle)

trt.IExecutionContext.execute_async_v3 = fail_in_the_capture
"""


def test_an_engine_that_cannot_be_captured_fails_its_row(tmp_path, monkeypatch):
    (tmp_path / "tensorrt.py").write_text(UNCAPTURABLE_TENSORRT)
    importlib.import_module("tensorrt")  # so that only the build's process finds the broken one
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(RuntimeWarning, match="capture failed"):
        check_engine(DEMO_EXPORT, tmp_path, "fp32", DESKTOP)


NO_TRUNKS = """
import sys
from tests.gpu_sim import builder_rules
from tests.gpu_sim.tensorrt_double import pose_as

builder_rules.INPUTS = builder_rules.INPUTS[:1]
sys.modules[__name__] = pose_as("10.3.0")
"""


def test_falling_back_to_a_whole_engine_fails_the_row(tmp_path, monkeypatch):
    (tmp_path / "tensorrt.py").write_text(NO_TRUNKS)
    importlib.import_module("tensorrt")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(CheckError, match=r"split engine failed.*HWC8"):
        check_engine(DEMO_EXPORT, tmp_path, "fp16", DESKTOP)


def test_a_race_gives_each_stages_bytes_beside_the_memorys_rate(tmp_path, capsys):
    for form in FORMS:
        build_form(DEMO_EXPORT, tmp_path, "int8", form, 0, DESKTOP)
    engines = {form: engine_path(tmp_path, "int8", form) for form in FORMS}
    timings = race_forms("demo", engines, 0, DESKTOP, 1)
    sizes = {timing.name[len("demo: ") :]: timing.bytes for timing in timings}
    assert list(sizes)[:-1] == [*FORMS, "resize", "stem", "trunk", "head", "decode + NMS"]
    assert 208 * 512 < sizes["head"] < 1.2 * 208 * 512  # its one layer, a byte for each weight
    print_report({"system": {}, "checks": {}, "timings": [x._asdict() for x in timings]})
    # The stand-in says that everything takes a millisecond.
    assert "by a copy | 1000.00 |  |  | 268.44 | 268.44 |" in capsys.readouterr().out


def test_without_a_gpu_it_says_so(tmp_path):
    hidden = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}
    run = run_python("import benchmarks.gpu_check.__main__", env=hidden, cwd=tmp_path)
    assert run.returncode == 2
    assert "none is visible" in run.stderr


def test_trtexecs_end_to_end_median_is_the_one_read(tmp_path, monkeypatch):
    fake = tmp_path / "trtexec"
    fake.write_text(
        "#!/bin/sh\n"
        "echo '[I] H2D Latency: min = 0.1 ms, median = 0.2 ms'\n"
        '[ "$2" = --fp16 ] && echo "[I] Latency: min = 1 ms, mean = 2 ms, median = 1.5 ms, p = 3"\n'
    )
    fake.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    (timing,) = time_trtexec(DEMO_EXPORT, "fp16", 0, ours_us=500)
    assert (timing.p50_us, timing.ratio) == (1500, 3)
    assert list(time_trtexec(DEMO_EXPORT, "int8", 0, ours_us=500)) == []
