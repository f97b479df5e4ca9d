import pytest

from tests.helpers import shared_map
from yolo_edge.engines.build import BuildRequest, build_engine


def test_the_shared_models_map_through_the_gpu_path(fast_yolo, tmp_path):
    export, engine = fast_yolo / "ckpt.onnx", tmp_path / "ckpt.engine"
    build_engine(BuildRequest(export, engine, "fp32", on_gpu=True))
    assert shared_map(engine) == pytest.approx(shared_map(export), abs=0.1)
