import onnx
from onnx import numpy_helper

from benchmarks.gpu_check.cases import DEMO_EXPORT
from yolo_edge.graph.storage import load_graph, save_graph


def test_the_streamed_file_is_what_onnx_would_read_back(tmp_path):
    graph = load_graph(DEMO_EXPORT)
    graph.weights["conv3.weight"] = graph.weights["conv3.weight"][::-1]  # not contiguous
    save_graph(graph, tmp_path / "m.onnx")
    model = onnx.load(tmp_path / "m.onnx")
    assert model.ByteSize() == (tmp_path / "m.onnx").stat().st_size
    assert list(model.graph.node) == graph.nodes
    stored = {t.name: numpy_helper.to_array(t).tolist() for t in model.graph.initializer}
    assert stored == {name: values.tolist() for name, values in graph.weights.items()}
