import numpy as np
import onnxruntime
import pytest

from benchmarks.gpu_check.cases import DEMO_EXPORT
from tests.quantize.rules import quantized_activations
from yolo_edge.engines.build import BuildRequest, build_engine
from yolo_edge.engines.source import open_source
from yolo_edge.graph.layers import layers_of
from yolo_edge.graph.storage import load_graph, save_graph
from yolo_edge.quantize import half
from yolo_edge.quantize.equalise import equalise
from yolo_edge.quantize.for_tensorrt import lower_for_tensorrt
from yolo_edge.quantize.qdq import round_weights, weight_peaks
from yolo_edge.quantize.ranges import Histogram
from yolo_edge.runtime.preprocess import float_input
from yolo_edge.runtime.session import open_session


@pytest.fixture
def source(tmp_path):
    return open_source(DEMO_EXPORT, "int8", None, tmp_path)


def test_equalising_changes_the_weights_and_not_the_function(source, tmp_path):
    before = source.graph.weights["conv2.weight"]
    equalise(source.graph, source.plan.divisors)
    assert not np.allclose(source.graph.weights["conv2.weight"], before, rtol=0.05)
    save_graph(source.graph, tmp_path / "m.onnx")
    image = float_input(source.probes.frames[0], source.record.spec)
    (grid,) = open_session(tmp_path / "m.onnx").run(None, {"image": image})
    np.testing.assert_allclose(grid[0], source.probes.grids[0], atol=1e-4)


def test_rounding_keeps_each_kernels_sum_and_the_mean_output(source):
    layer = layers_of(source.graph)[2]
    weights, bias, means = layer.weight, layer.bias, source.plan.means[layer.input]
    scales = weight_peaks(layer) / 64
    steps = round_weights(layer, scales, 64, means)
    errors = steps - weights / layer.per_output(scales)
    assert (steps == np.rint(steps)).all()
    assert np.abs(errors).max() < 1
    assert np.abs(errors.sum(axis=(2, 3))).max() <= 0.501
    rounded_output = steps.sum(axis=(2, 3)) @ means * scales + layer.bias
    np.testing.assert_allclose(rounded_output, weights.sum(axis=(2, 3)) @ means + bias, atol=1e-4)


def test_ranges_clip_a_rare_outlier_and_undo_the_leak():
    histogram = Histogram(10)
    histogram.add(np.random.default_rng(0).uniform(-0.1, 1, 5_000_000).astype(np.float32))
    histogram.add(np.float32([10]))
    assert 1 <= histogram.signed_limit() < 5
    assert histogram.unsigned_range(0.1)[0] == pytest.approx(-1, abs=0.2)
    assert histogram.unsigned_range(0)[0] >= -0.11


@pytest.mark.parametrize("version", [8, 10, 11])
def test_tensorrts_rules_hold_even_with_a_dead_channel(source, tmp_path, version):
    layer = layers_of(source.graph)[4]
    layer.weight = layer.weight * layer.per_output(np.arange(len(layer.weight)) > 0)
    lower_for_tensorrt(source.graph, "int8", source.plan, version > 10)
    save_graph(source.graph, tmp_path / "m.onnx")
    assert quantized_activations(tmp_path / "m.onnx", version) == 5  # the layers of 32 channels up


@pytest.mark.parametrize("strongly_typed", [False, True])
def test_a_wide_sum_stays_in_fp32(source, monkeypatch, strongly_typed):
    monkeypatch.setattr(half, "WIDEST_FP16_SUM", 800)  # conv6 sums 864 products
    graph = source.graph
    assert lower_for_tensorrt(graph, "fp16", None, strongly_typed) == {"conv6", "mul1"}
    wide = next(node for node in graph.nodes if node.name == "conv6")
    casts = [graph.producer(name) for name in wide.input[:2]]
    assert all(cast and cast.op_type == "Cast" for cast in casts) == strongly_typed
    assert graph.weights["conv6.weight"].dtype == (np.float16 if strongly_typed else np.float32)


def test_the_cpu_graph_runs_in_int8_throughout_and_cannot_saturate(tmp_path):
    build_engine(BuildRequest(DEMO_EXPORT, tmp_path / "m.onnx", "int8"))
    weights = [w for w in load_graph(tmp_path / "m.onnx").weights.values() if w.dtype == np.int8]
    assert 0 < 2 * 255 * max(np.abs(w.astype(int)).max() for w in weights) < 2**15
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath, options.log_severity_level = str(tmp_path / "run.onnx"), 3
    onnxruntime.InferenceSession(str(tmp_path / "m.onnx"), options)
    operators = [node.op_type for node in load_graph(tmp_path / "run.onnx").nodes]
    assert (operators.count("QLinearConv"), operators.count("QGemm")) == (7, 1)
    assert not {"Conv", "Gemm", "LeakyRelu"} & set(operators)
