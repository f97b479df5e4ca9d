import numpy as np
import pytest

from benchmarks.gpu_check.cases import DEMO_EXPORT
from tests.helpers import DEMO_HEAD, build_as
from tests.targets.rules import operators_run, quantized_activations
from yolo_edge.graph.graph import Graph, describe, operation
from yolo_edge.graph.layers import layers_of
from yolo_edge.graph.passes.equalise import equalise
from yolo_edge.graph.passes.gemm_to_conv import write_all_as_convolutions
from yolo_edge.graph.storage import load_graph, save_graph
from yolo_edge.runtime.cpu.session import open_session
from yolo_edge.runtime.preprocess import float_input
from yolo_edge.targets.building import open_export
from yolo_edge.targets.tensorrt import layers
from yolo_edge.targets.tensorrt.lowering import lower_for_tensorrt
from yolo_edge.targets.tensorrt.split import Split
from yolo_edge.targets.tensorrt.target import TensorRtGraph
from yolo_edge.targets.weights import round_weights, weight_peaks


@pytest.fixture
def source():
    return open_export(DEMO_EXPORT, "int8", TensorRtGraph(8))


def test_equalising_changes_the_weights_and_not_the_function(source, tmp_path):
    before = source.graph.weights["conv4.weight"]
    equalise(source.graph, source.calibration.divisors)
    assert not np.allclose(source.graph.weights["conv4.weight"], before, rtol=0.05)
    save_graph(source.graph, tmp_path / "m.onnx")
    image = float_input(source.checks.probes.frames[0], source.record.spec)
    (grid,) = open_session(tmp_path / "m.onnx").run(None, {"image": image})
    np.testing.assert_allclose(grid[0], source.checks.probes.grids[0], atol=1e-4)


def test_rounding_keeps_each_kernels_sum_and_the_mean_output(source):
    layer = layers_of(source.graph)[2]
    weights, bias, means = layer.weight, layer.bias, source.calibration.means[layer.input]
    drifts = np.linspace(-1, 1, len(means), dtype=np.float32)
    scales = weight_peaks(layer) / 127
    steps = round_weights(layer, scales, means, drifts)
    errors = steps - weights / layer.per_output(scales)
    assert np.abs(errors).max() < 1
    assert np.abs(errors.sum(axis=(2, 3))).max() <= 0.501
    rounded_output = steps.sum(axis=(2, 3)) @ (means + drifts) * scales + layer.bias
    np.testing.assert_allclose(rounded_output, weights.sum(axis=(2, 3)) @ means + bias, atol=1e-4)


@pytest.mark.parametrize("version", [8, 10, 11])
def test_tensorrts_rules_hold_even_with_a_dead_channel(source, tmp_path, version):
    layer = layers_of(source.graph)[4]
    layer.weight = layer.weight * layer.per_output(np.arange(len(layer.weight)) > 0)
    Split.whole(source.graph).lower("int8", source.calibration, version > 10, ())
    save_graph(source.graph, tmp_path / "m.onnx")
    assert quantized_activations(tmp_path / "m.onnx", version) == 5  # the layers of 32 channels up


@pytest.mark.parametrize("strongly_typed", [False, True])
def test_a_wide_sum_stays_in_fp32(source, monkeypatch, strongly_typed):
    monkeypatch.setattr(layers, "WIDEST_FP16_SUM", 800)  # conv6 sums 864 products
    graph = source.graph
    assert lower_for_tensorrt(graph, "fp16", None, strongly_typed) == {"conv6", *DEMO_HEAD}
    wide = next(node for node in graph.nodes if node.name == "conv6")
    casts = [graph.producer(name) for name in wide.input[:2]]
    assert all(cast and cast.op_type == "Cast" for cast in casts) == strongly_typed
    assert graph.weights["conv6.weight"].dtype == (np.float16 if strongly_typed else np.float32)


def test_the_cpu_graph_runs_in_int8_throughout_and_cannot_saturate(tmp_path):
    build_as(DEMO_EXPORT, tmp_path / "m.onnx", "int8")
    weights = load_graph(tmp_path / "m.onnx").weights.values()
    kernels = [w.astype(int) for w in weights if w.dtype == np.int8 and w.ndim > 1]
    assert len(kernels) == 8
    assert 2**14 < 255 * max(np.abs(w[:, ::2] + w[:, 1::2]).max() for w in kernels) < 2**15
    operators = operators_run(tmp_path / "m.onnx")
    assert (operators["QLinearConv"], operators["QGemm"], operators["Transpose"]) == (7, 1, 1)
    assert not {"Conv", "Gemm", "LeakyRelu"} & set(operators)


@pytest.mark.parametrize("precision", ["fp16", "int8"])
@pytest.mark.parametrize("version", [8, 10, 11])
def test_only_tensorrt_11_in_fp16_is_given_a_gemm(tmp_path, precision, version):
    build_as(DEMO_EXPORT, tmp_path / "m.onnx", precision, graph_for=version)
    operators = {node.op_type for node in load_graph(tmp_path / "m.onnx").nodes}
    assert ("Gemm" in operators) == ((version, precision) == (11, "fp16"))


@pytest.mark.parametrize("bias_shape", [None, (), (5,), (1, 5)])
@pytest.mark.parametrize("form", [{"transB": 1}, {}, {"alpha": 2.0, "beta": -0.5}])
def test_any_fully_connected_layer_is_the_same_as_a_convolution(form, bias_shape):
    random = np.random.default_rng(0)
    weights = {"w": random.random((5, 3) if "transB" in form else (3, 5), np.float32)}
    if bias_shape is not None:
        weights["b"] = random.random(bias_shape, np.float32)
    given = random.random((2, 3), np.float32)
    ends = describe("x", given), [describe("y", np.empty((2, 5), np.float32))]
    graph = Graph([operation("Gemm", ["x", *weights], "y", **form)], weights, *ends)

    def run():
        return open_session(graph.to_model().SerializeToString()).run(None, {"x": given})[0]

    wanted = run()
    write_all_as_convolutions(graph)
    assert [node.op_type for node in graph.nodes] == ["Reshape", "Conv", "Reshape"]
    np.testing.assert_allclose(run(), wanted, atol=1e-6)
