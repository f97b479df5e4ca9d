from dataclasses import replace

import pytest

from benchmarks.gpu_check.cases import DEMO_EXPORT
from tests.helpers import build_as, run_python
from yolo_edge.artifact.record import Record
from yolo_edge.graph.storage import load_graph
from yolo_edge.targets.onnx_engine import save_with_record

WITHOUT_NUMBA = "import sys; sys.modules['numba'] = None"
DETECT = """
import sys, yolo_edge
from yolo_edge.media.scenes import make_scene
try:
    print(list(yolo_edge.Detector(sys.argv[1])(make_scene(3, 1920, 1080).frame)))
except yolo_edge.SetupError as error:
    print(error)
print(sys.modules.get("numba") is not None)
"""


def printed(model, start=""):
    return run_python(start + DETECT, model, check=True).stdout.splitlines()


def test_a_float_model_gives_the_same_boxes_without_numba(tmp_path):
    path, record = tmp_path / "m.onnx", Record.of(DEMO_EXPORT)
    record = replace(record, spec=replace(record.spec, resize="pillow"))
    save_with_record(load_graph(DEMO_EXPORT), record, path)
    found, used_numba = printed(path)
    assert ("Detection(" in found, used_numba) == (True, "True")
    assert printed(path, WITHOUT_NUMBA) == [found, "False"]


@pytest.mark.parametrize("precision", ["fp32", "int8"])
def test_numba_is_loaded_only_where_it_is_used(tmp_path, precision):
    build_as(DEMO_EXPORT, tmp_path / "m.onnx", precision)
    assert printed(tmp_path / "m.onnx")[1] == str(precision == "int8")


def test_an_int8_engine_names_the_extra_that_brings_numba(tmp_path):
    build_as(DEMO_EXPORT, tmp_path / "m.onnx", "int8")
    message = printed(tmp_path / "m.onnx", WITHOUT_NUMBA)[0]
    assert message.startswith("numba cannot be imported")
    assert message.endswith('pip install ".[cpu]"')
