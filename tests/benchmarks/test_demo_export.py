import numpy as np

from benchmarks.gpu_check.cases import DEMO_EXPORT
from scripts.export_demo import export_demo
from yolo_edge.artifact.metadata import CALIBRATION_KEY, unpack_arrays
from yolo_edge.artifact.record import RECORD_VERSION
from yolo_edge.graph.storage import load_graph

STALE = "export or calibration changed: run `make demo-export`"


def test_the_gpu_checks_export_is_not_stale(tmp_path):
    """The last digits, and so the choice among equally good ranges, differ between processors."""
    export_demo(tmp_path / "demo.onnx")
    fresh, shipped = load_graph(tmp_path / "demo.onnx"), load_graph(DEMO_EXPORT)
    assert f'"format_version": {RECORD_VERSION}' in shipped.metadata["yolo_edge.record"], STALE
    assert fresh.metadata.keys() == shipped.metadata.keys(), STALE
    assert [node.name for node in fresh.nodes] == [node.name for node in shipped.nodes], STALE
    for new, old in zip(fresh.used_weights().values(), shipped.used_weights().values()):
        np.testing.assert_allclose(new, old, rtol=1e-4, atol=1e-6, err_msg=STALE)
    new, old = (unpack_arrays(graph.metadata, CALIBRATION_KEY) for graph in (fresh, shipped))
    assert {k: v.shape for k, v in new.items()} == {k: v.shape for k, v in old.items()}, STALE
