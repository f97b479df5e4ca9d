import json
from contextlib import suppress
from pathlib import Path

import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.gpu_check.cases import DEMO_EXPORT
from tests.helpers import build_as, run_python
from tests.paths import shared
from yolo_edge import Detector, InferenceError, ModelError, SetupError
from yolo_edge.artifact import onnx_file
from yolo_edge.artifact.record import PlanOrigin, Record
from yolo_edge.graph.storage import load_graph
from yolo_edge.media.scenes import make_scene
from yolo_edge.spec import ModelSpec

EXTRA_OUTPUT = onnx.helper.make_tensor_value_info("maxpool1.out", onnx.TensorProto.FLOAT, None)
RECORD = """{
  "format_version": 2, "calibration": [], "backend": "tensorrt",
  "spec": {"side": 7, "boxes": 2, "names": ["é"], "width": 448, "height": 224, "resize": "pillow"},
  "weights_sha256": "ab", "precision": "int8", "source": "export/a b.onnx", "graph_for": null,
  "plan": {"tensorrt": "10.3.0", "gpu": "Orin (sm_87)", "sha256": "cd"}
}"""


def test_a_record_opens_whole():
    record = Record.from_json(RECORD, Path("a"))
    spec, plan = (
        ModelSpec(7, 2, ("é",), 448, 224, "pillow"),
        PlanOrigin("10.3.0", "Orin (sm_87)", "cd"),
    )
    assert record == Record(spec, "ab", "int8", "export/a b.onnx", None, plan)
    assert Record.from_json(record.to_json(), Path("a")) == record
    assert record.rebuild_command(Path("a")) == "yolo-edge build 'export/a b.onnx' --int8 -o a"


@pytest.mark.parametrize("built_for", [8, {}, {"multiprocessors": "8", "power_mode": None}])
def test_a_damaged_count_of_sms_is_refused(built_for):
    with pytest.raises(ModelError, match="damaged record"):
        Record.from_json(json.dumps({**json.loads(RECORD), "built_for": built_for}), Path("a"))


def test_a_later_format_asks_for_an_upgrade():
    with pytest.raises(ModelError, match="Upgrade yolo-edge"):
        Record.from_json(json.dumps({"format_version": 4}), Path("a"))


@given(st.integers(0, len(RECORD) - 1))
def test_a_cut_record_is_refused(length):
    with pytest.raises(ModelError, match="damaged record"):
        Record.from_json(RECORD[:length], Path("a"))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("missing.onnx", None, "not a file"),
        ("empty.onnx", b"", "not an ONNX model"),
        ("cut.onnx", DEMO_EXPORT.read_bytes()[:-1000], "cut short"),
        ("alone.engine", b"plan", r"alone\.engine\.json"),
        ("ckpt.pt", b"PK", "yolo-edge export"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_are_refused(tmp_path, name, content, message):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(ModelError, match=message):
        Detector(tmp_path / name)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda model: model.ClearField("metadata_props"), "not written by yolo-edge"),
        (lambda model: model.graph.output.append(EXTRA_OUTPUT), "was changed"),
    ],
)
def test_another_tools_graph_is_refused(tmp_path, edit, message):
    model = onnx.load(DEMO_EXPORT)
    edit(model)
    onnx.save(model, tmp_path / "other.onnx")
    with pytest.raises(ModelError, match=message):
        Detector(tmp_path / "other.onnx")


def test_a_plan_on_a_machine_with_no_gpu(tmp_path):
    (tmp_path / "a.engine").write_bytes(b"plan")
    (tmp_path / "a.engine.json").write_text(RECORD, encoding="utf-8")
    with pytest.raises(SetupError, match="--backend cpu"):
        Detector(tmp_path / "a.engine")


@pytest.fixture(scope="module")
def cpu_engine(tmp_path_factory):
    path = tmp_path_factory.mktemp("engine") / "m.onnx"
    build_as(DEMO_EXPORT, path, "int8")
    return path


@given(st.booleans(), st.floats(0, 1, exclude_max=True), st.sampled_from([1, 100, 100_000]))
def test_damage_anywhere_is_refused(cpu_engine, is_export, place, length):
    content = bytearray((DEMO_EXPORT if is_export else cpu_engine).read_bytes())
    digest_entry = 90  # damage to its key alone makes a sound file with no digest
    start = int(place * (len(content) - digest_entry))
    content[start : start + length] = bytes(b ^ 1 for b in content[start : start + length])
    damaged = cpu_engine.with_name("damaged.onnx")
    damaged.write_bytes(content)
    for open_file in (Detector, load_graph):
        with pytest.raises(ModelError):
            open_file(damaged)


@pytest.mark.parametrize("cores", [1, 3])
def test_every_piece_of_a_large_file_counts(tmp_path, monkeypatch, cores):
    path, content = tmp_path / "m.onnx", shared("released/shapes.onnx").read_bytes()
    monkeypatch.setattr(onnx_file, "PIECE_BYTES", 200_000)
    path.write_bytes(content)
    onnx_file.append_digest(path)
    monkeypatch.setattr(onnx_file, "usable_cores", lambda: cores)
    onnx_file.verify_digest(path)
    sound = path.read_bytes()
    for start in range(300_000, len(content) - 300_000, 200_000):
        path.write_bytes(sound[:start] + b"\x01" * 8 + sound[start + 8 :])
        with pytest.raises(ModelError, match="does not match its digest"):
            onnx_file.verify_digest(path)


def test_onnx_may_save_it_again_but_not_change_it(cpu_engine, tmp_path):
    model = onnx.load(cpu_engine)
    onnx.save(model, tmp_path / "m.onnx")
    assert (tmp_path / "m.onnx").read_bytes() == cpu_engine.read_bytes()
    weights = max(model.graph.initializer, key=lambda tensor: len(tensor.raw_data))
    weights.raw_data = bytes(len(weights.raw_data))
    onnx.save(model, tmp_path / "m.onnx")
    with pytest.raises(ModelError, match="does not match its digest"):
        Detector(tmp_path / "m.onnx")


@given(st.binary(max_size=24))
def test_any_bytes_give_metadata_or_a_message(cpu_engine, content):
    cpu_engine.with_name("any.onnx").write_bytes(b":\x00r" + content)  # a graph, then an entry
    with suppress(ModelError):
        assert isinstance(onnx_file.read_metadata(cpu_engine.with_name("any.onnx")), dict)


def test_a_thread_that_outlives_the_main_one_may_open_and_submit():
    program = (
        "import sys, threading, numpy, yolo_edge\n"
        "def run():\n"
        "    threading.main_thread().join()\n"
        "    with yolo_edge.Detector(sys.argv[1]) as detector:\n"
        "        print(len(detector.submit(numpy.zeros((8, 8, 3), 'u1')).result()))\n"
        "threading.Thread(target=run).start()"
    )
    run = run_python(program, DEMO_EXPORT)
    assert (run.stdout, run.stderr) == ("0\n", "")


@pytest.mark.parametrize("failure", [RuntimeError, MemoryError])
def test_a_failed_submit_fails_that_frame_alone(monkeypatch, failure):
    def fail(*_):
        raise failure

    frame = make_scene(228, 400, 300).frame
    with Detector(DEMO_EXPORT) as detector:
        with monkeypatch.context() as patch:
            patch.setattr("onnxruntime.InferenceSession.run", fail)
            failed = detector.submit(frame)
            with pytest.raises(InferenceError, match=failure.__name__):
                failed.result()
        assert len(detector(frame)) == len(detector.submit(frame).result()) == 3
        monkeypatch.setattr("onnxruntime.InferenceSession.run", fail)
        detector.submit(frame)  # and closing succeeds
