"""An engine's first layers in bands, against the same file run whole by onnxruntime."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.gpu_check.cases import DEMO_EXPORT, make_spec, random_frame
from tests.helpers import assert_same, build_as
from yolo_edge import Detector, InferenceError
from yolo_edge.artifact.calibration import TargetCalibration
from yolo_edge.artifact.record import Record
from yolo_edge.graph.graph import Graph, describe, operation
from yolo_edge.graph.layers import layers_of
from yolo_edge.graph.storage import load_graph
from yolo_edge.media.scenes import make_scene
from yolo_edge.runtime.backend import Resources
from yolo_edge.runtime.cpu import pictures
from yolo_edge.runtime.cpu.bands import Bands
from yolo_edge.runtime.cpu.cutting import _window_weights, cut_engine
from yolo_edge.runtime.cpu.network import Network
from yolo_edge.runtime.cpu.session import open_session
from yolo_edge.runtime.cpu.stem import Stage
from yolo_edge.targets.cpu.lowering import lower_for_cpu, quantized_tensors
from yolo_edge.targets.onnx_engine import save_with_record


class Block(NamedTuple):
    outputs: int = 16
    kernel: tuple = (3, 3)
    strides: tuple = (1, 1)
    pads: tuple = (1, 1, 1, 1)
    activation: str = "LeakyRelu"
    convolution: tuple = ()  # further attributes
    pool: tuple = ()
    branches: bool = False


def pairs(least, most):
    return st.tuples(st.integers(least, most), st.integers(least, most))


PADS = st.tuples(*[st.integers(0, 3)] * 4)
BLOCKS = st.tuples(
    st.sampled_from([2, 6, 8, 16, 32, 40]),
    pairs(1, 5),
    pairs(1, 2),
    PADS,
    st.sampled_from(["LeakyRelu", "Relu"]),
).map(lambda settings: Block(*settings))


def write_engine(path, blocks, size=(64, 48), mean=False):
    """The blocks, then a layer that reads every value they give. Returns the engine's record."""
    spec = replace(make_spec(1, 1, 27), width=size[0], height=size[1])
    ends = np.empty(spec.input_shape, np.float32), np.empty(spec.grid_shape, np.float32)
    graph = Graph([], {}, describe("image", ends[0]), [describe("grid", ends[1])])
    random, channels = np.random.default_rng(0), 3

    def add(kind, *inputs, **attributes):
        name = f"{kind}{len(graph.nodes)}"
        others = [x if isinstance(x, str) else graph.constant(f"{name}.w", x) for x in inputs]
        source = graph.nodes[-1].output[0] if graph.nodes else "image"
        graph.nodes.append(operation(kind, [source, *others], name, **attributes))
        return name

    def weights(*shape):
        return random.normal(0, np.prod(shape[1:]) ** -0.5, shape).astype(np.float32)

    if mean:
        add("Sub", np.float32([0.2, 0.5, 0.7]).reshape(1, 3, 1, 1))
    for block in blocks:
        settings = {"strides": block.strides, "pads": block.pads, **dict(block.convolution)}
        add("Conv", weights(block.outputs, channels, *block.kernel), **settings)
        activated = add(block.activation)
        halving = {"kernel_shape": [2, 2], "strides": [2, 2]}
        pooled = add("MaxPool", **{**halving, **dict(block.pool)})
        if block.branches:
            graph.nodes.append(operation("AveragePool", [activated], "mean", **halving))
            add("Add", pooled)
        channels = block.outputs
    flat = add("Flatten")
    add("Gemm", weights(32, graph.types()[flat].type.tensor_type.shape.dim[1].dim_value), transB=1)
    graph.nodes.append(operation("Reshape", [graph.nodes[-1].output[0], "shape"], "grid"))
    graph.constant("shape", np.array(spec.grid_shape, np.int64))
    calibration = TargetCalibration(
        ranges={name: np.float32([-1, 1.5]) for name in quantized_tensors(graph)},
        means={x.input: np.zeros(x.weight.shape[1], np.float32) for x in layers_of(graph)},
    )
    lower_for_cpu(graph, spec, "int8", calibration)
    record = Record(spec, "ab", "int8")
    save_with_record(graph, record, path)
    return record


def stages_checked(path, record, threads=3):
    """How many stages ran in bands."""
    spec = record.spec
    image = random_frame(0, spec.width, spec.height, "rgba")[np.newaxis]
    (wanted,) = open_session(path, threads=1).run(None, {"image": image})
    bands, network = Bands(threads, 10_000), Network(path, record, Resources(threads=1))
    network.grid_of_picture(pictures.copied(255 - image), bands)  # which must leave no trace
    found = network.grid_of_picture(pictures.copied(image), bands)
    bands.stop()
    assert len(np.unique(wanted)) > 20
    np.testing.assert_array_equal(found, wanted)
    cut = cut_engine(path, image.shape[1:])
    return len(cut.stages) if cut else 0


@given(BLOCKS, BLOCKS, pairs(48, 80), st.booleans(), st.integers(1, 9))
def test_bands_give_the_whole_graphs_grid(first, second, size, mean, threads):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "m.onnx")
        assert stages_checked(path, write_engine(path, [first, second], size, mean), threads) == 2


@given(st.integers(2, 3), PADS, st.integers(2, 60), st.integers(9, 400), st.integers(1, 5))
def test_fast_yolos_first_layer_goes_by_windows(columns, pads, fours, height, threads):
    first = Block(kernel=(3, columns), pads=pads)
    size = 4 * fours + columns - 1 - pads[1] - pads[3], height
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "m.onnx")
        record = write_engine(path, [first, Block(2)], size, mean=True)
        assert stages_checked(path, record, threads) == 2
        assert cut_engine(path, (*size[::-1], 4)).stages[0].by_windows


def test_a_windows_weights_cannot_saturate_without_vnni(tmp_path):
    write_engine(tmp_path / "m.onnx", [Block()])
    weights = load_graph(tmp_path / "m.onnx").weights.values()
    (packed,) = (values for values in weights if values.shape == (64, 8, 3, 3))
    sums = _window_weights(packed).astype(int).reshape(-1, 2).sum(axis=1)
    assert 2**14 < 255 * np.abs(sums).max() < 2**15


@pytest.mark.parametrize(
    "unusual",
    [
        Block(outputs=7),
        Block(convolution=(("dilations", (2, 2)),)),
        Block(pool=(("kernel_shape", (3, 3)),)),
        Block(pool=(("strides", (1, 1)),)),
        Block(pool=(("pads", (0, 0, 1, 1)),)),
        Block(pool=(("ceil_mode", 1),)),
        Block(activation="Sigmoid"),
        Block(branches=True),
    ],
)
@pytest.mark.parametrize("place", [0, 1])
def test_the_stem_ends_before_an_unusual_layer(tmp_path, unusual, place):
    path = tmp_path / "m.onnx"
    assert stages_checked(path, write_engine(path, [*[Block()] * place, unusual, Block()])) == place


@pytest.mark.parametrize(
    "first",
    [Block(64, (7, 7), (2, 2), (3,) * 4), Block(32, strides=(1, 2))],
    ids=["yolov1s", "packed like fast yolos"],
)
def test_other_first_layers_are_a_stem_too(tmp_path, first):
    path = tmp_path / "m.onnx"
    assert stages_checked(path, write_engine(path, [first, Block(192)])) == 2


def test_an_even_kernel_gains_no_column_from_an_odd_border(tmp_path):
    path, first = tmp_path / "m.onnx", Block(64, (2, 2), (2, 2), (0, 1, 0, 0))
    assert stages_checked(path, write_engine(path, [first], (30, 16))) == 1


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    path = tmp_path_factory.mktemp("stem") / "m.onnx"
    build_as(DEMO_EXPORT, path, "int8")
    return path


@pytest.fixture
def many_bands(monkeypatch):
    monkeypatch.setattr("yolo_edge.runtime.cpu.bands.LEAST_INPUT_ROWS", 1)


def test_a_built_engine_has_a_stem(demo):
    assert stages_checked(demo, Record.of(demo)) == 2


def test_a_large_engine_runs_whole(demo, monkeypatch):
    monkeypatch.setattr("yolo_edge.runtime.cpu.cutting.MOST_ENGINE_BYTES", demo.stat().st_size - 1)
    assert stages_checked(demo, Record.of(demo)) == 0


def test_threads_and_submitting_change_nothing(demo, many_bands):
    frame = make_scene(3, 400, 300).frame
    with Detector(demo, threads=1) as one, Detector(demo, threads=5) as five:
        wanted = one(frame)
        assert len(wanted)
        assert_same(five(frame), wanted)
        pending = five.submit(frame)
        frame[:] = 0
        assert_same(pending.result(), wanted)


def test_a_band_that_fails_on_another_thread_fails_only_its_frame(demo, many_bands, monkeypatch):
    frame, draw = make_scene(3, 400, 300).frame, Stage.draw

    def failing(stage, source, top, canvas, left):
        if top:
            stage.convolution.run(None, {"image": np.zeros(1, np.uint8)})
        draw(stage, source, top, canvas, left)

    with Detector(demo, threads=2) as detector:
        wanted = detector(frame)
        with monkeypatch.context() as patched, pytest.raises(InferenceError, match="frame failed"):
            patched.setattr(Stage, "draw", failing)
            detector(frame)
        assert_same(detector(frame), wanted)
