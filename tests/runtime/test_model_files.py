import json
from pathlib import Path

import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.gpu_check.cases import DEMO_EXPORT
from tests.paths import FORMAT_1_EXPORT
from yolo_edge import Detector, ModelError, SetupError
from yolo_edge.engines.build import BuildRequest, build_engine
from yolo_edge.runtime.record import PlanOrigin, Record
from yolo_edge.spec import ModelSpec

EXTRA_OUTPUT = onnx.helper.make_tensor_value_info("maxpool1.out", onnx.TensorProto.FLOAT, None)
FORMAT_1 = """{
  "format_version": 1, "backend": "tensorrt",
  "spec": {"side": 7, "boxes": 2, "names": ["é"], "width": 448, "height": 224, "resize": "pillow"},
  "weights_sha256": "ab", "precision": "int8", "source": "export/a b.onnx", "graph_for": null,
  "plan": {"tensorrt": "10.3.0", "gpu": "Orin (sm_87)", "sha256": "cd"}
}"""


def test_format_1_records_open_whole():
    record = Record.from_json(FORMAT_1, Path("a"))
    spec, plan = (
        ModelSpec(7, 2, ("é",), 448, 224, "pillow"),
        PlanOrigin("10.3.0", "Orin (sm_87)", "cd"),
    )
    assert record == Record(spec, "ab", "int8", "export/a b.onnx", None, plan)
    assert Record.from_json(record.to_json(), Path("a")) == record
    assert record.rebuild_command == "yolo-edge build 'export/a b.onnx' --int8"


def test_a_format_1_export_builds_from_its_plan(tmp_path):
    for version in (None, 8):
        request = BuildRequest(FORMAT_1_EXPORT, tmp_path / "m.onnx", "int8", graph_for=version)
        assert build_engine(request).probe_error < 0.1


@pytest.mark.parametrize("built_for", [8, {}, {"multiprocessors": "8", "power_mode": None}])
def test_a_damaged_count_of_sms_is_refused(built_for):
    with pytest.raises(ModelError, match="damaged record"):
        Record.from_json(json.dumps({**json.loads(FORMAT_1), "built_for": built_for}), Path("a"))


def test_a_later_format_asks_for_an_upgrade():
    with pytest.raises(ModelError, match="Upgrade yolo-edge"):
        Record.from_json(json.dumps({"format_version": 3}), Path("a"))


@given(st.integers(0, len(FORMAT_1) - 1))
def test_a_cut_record_is_refused(length):
    with pytest.raises(ModelError, match="damaged record"):
        Record.from_json(FORMAT_1[:length], Path("a"))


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
    (tmp_path / "a.engine.json").write_text(FORMAT_1, encoding="utf-8")
    with pytest.raises(SetupError, match="--backend cpu"):
        Detector(tmp_path / "a.engine")
