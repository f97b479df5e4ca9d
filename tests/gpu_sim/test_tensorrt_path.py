"""The commands on the TensorRT backend, with the double posing as each version."""

import json
import re
import signal
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto

from tests.gpu_sim.control import JETSON
from tests.gpu_sim.tensorrt_double import OWN_TACTICS, VERSIONS
from tests.helpers import DEMO_HEAD, assert_refused, files_under, run_python
from yolo_edge import Detector, InferenceError, ModelError, progress
from yolo_edge.progress import say
from yolo_edge.targets.tensorrt import layers
from yolo_edge.targets.tensorrt import lowering as for_tensorrt

pytestmark = pytest.mark.usefixtures("workspace")

ENGINE = Path("engines/shapes.fp16.engine")
FP16_FLAGS = {"FP16", "PREFER_PRECISION_CONSTRAINTS"}
FLAGS = {"fp32": set(), "fp16": FP16_FLAGS, "int8": {*FP16_FLAGS, "INT8"}}


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("precision", FLAGS)
def test_each_version_gets_its_own_form(cli, use_tensorrt, version, precision):
    script = use_tensorrt(version)
    assert cli("build", f"--{precision}", "--whole").status == 0
    (build,) = script.builds
    typed = version.startswith("11")
    has_half = any(t.data_type == TensorProto.FLOAT16 for t in build.model.graph.initializer)
    assert build.flags == (set() if typed else FLAGS[precision])
    assert has_half == (typed and precision != "fp32")
    assert build.pinned == (set() if typed or precision == "fp32" else DEMO_HEAD)
    assert build.tactics == set(OWN_TACTICS)
    assert 1 << 30 < build.workspace <= 3 << 29  # half of the 3 GB that the stand-in has free
    record = json.loads(Path(f"engines/shapes.{precision}.engine.json").read_text())
    assert (record["backend"], record["plan"]["tensorrt"]) == ("tensorrt", version)


def test_build_detect_and_bench_as_typed(cli, shapes_voc):
    assert cli("build").status == 0
    assert "circle" in cli("detect", shapes_voc / "JPEGImages").out
    assert cli("bench", "--data", shapes_voc, "--json", "b.json").status == 0
    export, engine = json.loads(Path("b.json").read_text())["models"]
    assert (engine["path"], engine["backend"]) == (str(ENGINE), "tensorrt")
    assert engine["map"] == pytest.approx(export["map"], abs=0.1)


def test_a_jetson_needs_neither_onnxruntime_nor_images(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert cli("build", "--int8", "--device", JETSON).status == 0
    run = cli("bench", "--device", JETSON)
    assert "tensorrt int8" in run.out
    assert "Leaving out the float graph" in run.err


def test_the_timing_cache_is_reused_and_a_damaged_one_replaced(cli, use_tensorrt):
    script = use_tensorrt()
    cli("build")
    cli("build")
    next(Path("engines").glob("*.cache")).write_bytes(b"damaged")
    cli("build")
    cli("build")
    assert [build.timings for build in script.builds] == [b"", b"timed;", b"", b"timed;"]


@pytest.mark.parametrize("call", ["create_timing_cache", "set_timing_cache", "serialize"])
def test_a_build_does_not_need_its_cache(cli, use_tensorrt, call):
    use_tensorrt().failing[call] = 0
    assert cli("build").status == 0


@pytest.mark.parametrize(
    "call",
    [
        *("Builder", "create_network", "OnnxParser", "parse_from_file", "create_builder_config"),
        *("build_serialized_network", "Runtime", "deserialize_cuda_engine"),
        *("create_execution_context", "set_tensor_address", "execute_async_v3"),
    ],
)
def test_a_failure_gives_the_loggers_cause_and_keeps_the_old_engine(cli, use_tensorrt, call):
    script = use_tensorrt()
    cli("build")
    before = ENGINE.stat().st_ino, sorted(files_under("engines"))
    script.failing[call] = 0
    run = cli("build")
    assert_refused(run, f"scripted failure of {call}")
    assert "harmless" not in run.err
    assert (ENGINE.stat().st_ino, sorted(files_under("engines"))) == before


@pytest.mark.parametrize(
    ("distort", "message"),
    [(lambda grid: grid * 0.8, "away from the float"), (lambda grid: grid * np.nan, "NaN")],
)
def test_an_engine_that_computes_wrongly_is_not_kept(cli, use_tensorrt, distort, message):
    use_tensorrt().distort = distort
    assert_refused(cli("build"), message, "--fp32")
    assert not ENGINE.exists()


def test_an_overflow_on_one_frame_is_an_error_for_that_frame(cli, use_tensorrt):
    script, frame = use_tensorrt(), np.zeros((9, 9, 3), np.uint8)
    cli("build")
    with Detector(ENGINE) as detector:
        script.distort = lambda grid: grid + np.inf
        with pytest.raises(InferenceError, match="overflow"):
            detector(frame)
        script.distort = lambda grid: grid
        assert len(detector(frame)) == 0


def test_tensorrt_8_shows_the_elapsed_time(cli, use_tensorrt, monkeypatch):
    shown = threading.Event()
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LOG_LINES", 0.01)
    monkeypatch.setattr(progress, "say", lambda text: (say(text), shown.set()))
    use_tensorrt("8.5.2.2").during_build = lambda: shown.wait(30)
    run = cli("build")
    assert run.status == 0
    assert re.search(r"Building the engine \(0:\d\d elapsed\)", run.err)


def test_only_the_parsers_protobuf_warnings_are_dropped():
    program = (
        "import tensorrt; tensorrt._script.parser_output += b'[libprotobuf ERROR] kept\\n'; "
        "import yolo_edge.__main__"
    )
    run = run_python(program, "build")
    assert run.returncode == 0
    assert "[libprotobuf ERROR] kept\nBuilding with" in run.stderr
    assert "WARNING" not in run.stderr


def test_a_pin_on_a_fully_connected_layer_covers_its_bias(cli, use_tensorrt, monkeypatch):
    monkeypatch.setattr(layers, "WIDEST_FP16_SUM", 500)  # gemm1 sums 512 products
    script = use_tensorrt()
    assert cli("build", "--whole").status == 0
    monkeypatch.setattr(for_tensorrt, "write_all_as_convolutions", lambda graph: None)
    assert cli("build", "--whole").status == 0
    assert "gemm1" in script.builds[0].pinned
    assert [build.half_pinned for build in script.builds] == [set(), {"gemm1"}]


@pytest.mark.parametrize("version", ["8.5.2.2", "10.3.0"])
def test_ctrl_c_stops_a_build(cli, use_tensorrt, version):
    use_tensorrt(version).during_build = lambda: signal.raise_signal(signal.SIGINT)
    assert cli("build").status == 130
    assert not files_under("engines")


def test_an_engine_from_elsewhere_is_refused_with_the_fix(cli, use_tensorrt):
    fix = "yolo-edge build export/shapes.onnx --fp16"
    cli("build")
    with pytest.raises(ModelError, match=f"desktop GPU.*Jetson.*{fix}"):
        Detector(ENGINE, device=JETSON)
    use_tensorrt("8.6.1")
    assert_refused(cli("bench", ENGINE), "TensorRT 10.3.0", "TensorRT 8.6.1", fix)
    ENGINE.write_bytes(ENGINE.read_bytes()[:-1])
    assert_refused(cli("bench", ENGINE), "cut short", fix)


@pytest.mark.parametrize("tensorrt", [None, "8.2.1"])
def test_a_gpu_with_broken_tensorrt_never_falls_back(cli, use_tensorrt, monkeypatch, tensorrt):
    use_tensorrt(tensorrt) if tensorrt else monkeypatch.setitem(sys.modules, "tensorrt", None)
    assert_refused(cli("build"), "too old" if tensorrt else "--system-site-packages")
    assert not files_under("engines")


def test_a_gpu_with_a_broken_driver_or_pycuda_never_falls_back(cli, driver):
    driver.fail("cuInit", status=803)
    assert_refused(cli("build"), "driver failed to start")
    program = "import sys; sys.modules['pycuda'] = None; import yolo_edge.__main__"
    run = run_python(program, "build")
    assert run.returncode == 2
    assert 'pip install ".[tensorrt]"' in run.stderr
