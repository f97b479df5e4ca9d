"""ONNX files that other tools exported."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from benchmarks.gpu_check.cases import DEMO_EXPORT
from tests.export.disguises import save_disguised
from tests.gpu_sim.parser_rules import refusals
from tests.helpers import assert_refused
from yolo_edge import Detector, ModelError, build
from yolo_edge.demo.dataset import SHAPES_CHECKPOINT
from yolo_edge.export import export_checkpoint
from yolo_edge.graph.layers import layers_of
from yolo_edge.graph.storage import load_graph
from yolo_edge.media.scenes import make_scene
from yolo_edge.targets.tensorrt.split import Split

SPEC = {
    "resize": "opencv",
    "divide_by": 255,
    "side": 2,
    "boxes": 1,
    "order": ["xywhp", "classes"],
    "sigmoid": ["xy", "p", "classes"],
    "sizes": "exp_cell",
}


def keras_like(opset=13, shape=("batch", 32, 32, 3), dense="MatMul", kind=TensorProto.FLOAT):
    """Channels last, with `auto_pad`, and its dense layer's weights the other way round."""
    random = np.random.default_rng(0)
    weights = {
        "image": random.normal(0, 0.2, (8, 3, 3, 3)),  # the name of our own input
        "second": random.normal(0, 0.1, (4, 8, 4, 4)),
        "dense": random.normal(0, 0.05, (8 * 8 * 4, 28)),
        "bias": random.normal(0, 0.1, 28),
    }
    tensors = [numpy_helper.from_array(v.astype(np.float32), k) for k, v in weights.items()]
    tensors.append(numpy_helper.from_array(np.array([-1, 256]), "flat"))
    node = helper.make_node
    nodes = [
        node("Transpose", ["x"], ["a"], perm=[0, 3, 1, 2]),
        node("Conv", ["a", "image"], ["b"], auto_pad="SAME_UPPER"),
        node("LeakyRelu", ["b"], ["c"], alpha=0.1),
        node("MaxPool", ["c"], ["d"], kernel_shape=[2, 2], strides=[2, 2], auto_pad="SAME_UPPER"),
        node("Conv", ["d", "second"], ["grid"], strides=[2, 2], auto_pad="SAME_LOWER"),
        node("Transpose", ["grid"], ["f"], perm=[0, 2, 3, 1]),
        node("Reshape", ["f", "flat"], ["g"]),
    ]
    if dense == "MatMul":
        nodes += [node("MatMul", ["g", "dense"], ["h"]), node("Add", ["h", "bias"], ["y"])]
    else:
        nodes += [node("Gemm", ["g", "dense", "bias"], ["y"], alpha=0.5, beta=2.0)]
    inputs = [helper.make_tensor_value_info("x", kind, shape)]
    inputs += [helper.make_tensor_value_info(t.name, t.data_type, t.dims) for t in tensors]
    output = helper.make_tensor_value_info("y", TensorProto.FLOAT, ("batch", 28))
    graph = helper.make_graph(nodes, "keras", inputs, [output], tensors)
    imports = [helper.make_opsetid("", opset)]
    return helper.make_model(graph, opset_imports=imports, ir_version=3 if opset < 10 else 10)


@pytest.mark.parametrize("seed", range(5))
def test_a_disguised_model_detects_as_the_original_and_builds(tmp_path, shapes_voc, seed):
    spec = save_disguised(SHAPES_CHECKPOINT, seed, tmp_path / "foreign.onnx")
    export = export_checkpoint(tmp_path / "foreign.onnx", tmp_path / "m.onnx", spec=spec)
    frame = make_scene(3, 400, 300).frame
    with Detector(export) as ours, Detector(DEMO_EXPORT) as original:
        # A disguise with a sigmoid cannot give a centre just outside its cell.
        atol = 2 if "xy" in spec["sigmoid"] else 0.5
        np.testing.assert_allclose(ours(frame).boxes, original(frame).boxes, atol=atol)
    if seed == 1:
        built = build(
            export, int8=True, calib=shapes_voc, backend="cpu", output=tmp_path / "8.onnx"
        )
        assert built.agreement.matched > 0.9 * built.agreement.wanted


@pytest.mark.parametrize(("opset", "dense"), [(7, "Gemm"), (9, "MatMul"), (21, "MatMul")])
def test_another_exporters_layers_become_ours(tmp_path, opset, dense):
    onnx.save(keras_like(opset, dense=dense), tmp_path / "keras.onnx")
    export = export_checkpoint(tmp_path / "keras.onnx", tmp_path / "m.onnx", spec=SPEC).path
    graph = load_graph(export)
    assert [layer.node.op_type for layer in layers_of(graph)] == ["Conv", "Conv", "Gemm"]
    assert "Transpose" not in {node.op_type for node in graph.nodes}
    assert (graph.opset, refusals(onnx.load(export), (8, 5))) == (17, [])


def test_it_is_split_like_any_other_and_its_weights_may_lie_beside_it(tmp_path):
    onnx.save(keras_like(), tmp_path / "keras.onnx", save_as_external_data=True)
    spec = {**SPEC, "sizes": "root_cell"}
    done = export_checkpoint(tmp_path / "keras.onnx", tmp_path / "m.onnx", spec=spec)
    split = Split.of(load_graph(done.path), (), with_stem=True)
    assert (bool(split.stem), bool(split.head)) == (True, True)


def test_a_free_size_comes_from_the_spec_and_a_fixed_one_from_the_file(tmp_path):
    source, output = tmp_path / "keras.onnx", tmp_path / "m.onnx"
    onnx.save(keras_like(shape=("n", "h", "w", 3)), source)
    with pytest.raises(ValueError, match="gives size"):
        export_checkpoint(source, output, spec=SPEC)
    assert export_checkpoint(source, output, spec={**SPEC, "size": 32}).spec.width == 32
    onnx.save(keras_like(), source)
    with pytest.raises(ModelError, match="takes a 32x32 input"):
        export_checkpoint(source, output, spec={**SPEC, "size": 64})


def with_node(kind, domain=""):
    model = keras_like()
    model.graph.node.append(helper.make_node(kind, ["y"], ["z"], domain=domain))
    return model


def with_two_outputs():
    model = keras_like()
    model.graph.output.append(helper.make_empty_tensor_value_info("g"))
    return model


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (with_node("NonMaxSuppression"), "decodes its own boxes"),
        (with_node("QuantizeLinear"), "already quantized"),
        (with_node("FusedConv", "com.microsoft"), "not ONNX's own"),
        (with_node("Unheard"), "cannot be run"),
        (with_two_outputs(), "has: g, y"),
        (keras_like(shape=(8, 32, 32, 3)), "a batch of 1"),
        (keras_like(kind=TensorProto.UINT8), "float32"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_taken_says_why(cli, shapes_voc, model, message):
    onnx.save(model, "m.onnx")
    assert_refused(cli("export", "m.onnx", "--data", shapes_voc), "m.onnx", message)


def test_our_own_export_and_a_cut_file_are_told_apart(cli):
    assert_refused(cli("export", DEMO_EXPORT), "yolo-edge build")
    Path("m.onnx").write_bytes(keras_like().SerializeToString()[:-900])
    assert_refused(cli("export", "m.onnx"), "cut short")
