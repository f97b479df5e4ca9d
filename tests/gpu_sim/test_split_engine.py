"""The split engine as users meet it: what `build` says and writes, and when it falls back."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto

from tests.gpu_sim import builder_rules
from tests.gpu_sim.control import DESKTOP
from tests.gpu_sim.tensorrt_double import VERSIONS
from tests.gpu_sim.with_twins import TwinEngine
from tests.helpers import assert_refused, assert_same
from yolo_edge import Detector, ModelError, build
from yolo_edge.artifact.record import Record, record_path
from yolo_edge.media.scenes import make_scene
from yolo_edge.runtime.cuda import network
from yolo_edge.runtime.cuda.device import open_gpu
from yolo_edge.runtime.preprocess import float_input
from yolo_edge.targets.check import grid_error

pytestmark = pytest.mark.usefixtures("workspace")

FRAME = make_scene(228, 400, 300).frame
ENGINE = Path("engines/shapes.fp16.engine")
STAGES = "conv1 and conv2 in yolo-edge's stem, then conv3 to conv7 in TensorRT, then gemm1 in"


def stored_record(engine=ENGINE):
    return json.loads(record_path(engine).read_text())


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("precision", ["fp16", "int8"])
def test_it_is_the_default_and_tensorrt_gets_the_trunk_alone(cli, use_tensorrt, version, precision):
    script = use_tensorrt(version)
    run = cli("build", f"--{precision}")
    assert (run.status, STAGES in run.err) == (0, True)
    ((model, _, pinned, *_),) = script.builds
    layers = [node.name for node in model.graph.node if node.op_type in ("Conv", "Gemm")]
    assert (layers, pinned) == (["conv3", "conv4", "conv5", "conv6", "conv7"], set())
    assert not [x.name for x in model.graph.initializer if x.name.startswith(("gemm", "conv1"))]
    source, target = (x[0].type.tensor_type for x in (model.graph.input, model.graph.output))
    half = TensorProto.FLOAT16 if version.startswith("11") else TensorProto.FLOAT
    assert (source.elem_type, target.elem_type) == (half, TensorProto.FLOAT)  # conv3 is narrow
    engine = Path(f"engines/shapes.{precision}.engine")
    assert (stored_record(engine)["format_version"], Record.of(engine).ends) == (
        3,
        ("stem", "head"),
    )


@pytest.mark.parametrize("precision", ["fp16", "int8"])
def test_the_gpu_path_computes_what_the_twins_do(precision, device):
    engine, frame = build(**{precision: True}, device=device), make_scene(228, 128, 128).frame
    twin = TwinEngine(engine.path)
    with Detector(engine, device=device) as detector:
        assert sorted(detector(frame).class_ids) == [0, 1, 2]
        assert grid_error(detector.last_grid(), twin.grid(float_input(frame, twin.spec))) < 0.01


def test_the_engine_and_its_record_are_all_that_must_be_copied(cli):
    cli("build")
    with Detector(ENGINE) as detector:
        wanted = detector(FRAME)
    for path in (ENGINE, record_path(ENGINE)):
        shutil.copy(path, path.name)
    shutil.rmtree("engines"), shutil.rmtree("export")
    with Detector(ENGINE.name) as detector:
        assert_same(detector(FRAME), wanted)
    record_path(Path(ENGINE.name)).unlink()
    with pytest.raises(ModelError, match="has no record"):
        Detector(ENGINE.name)


def test_damage_to_an_end_is_noticed(cli):
    cli("build")
    content = bytearray(ENGINE.read_bytes())
    content[-20_000] ^= 1  # among the head's weights
    ENGINE.write_bytes(content)
    with pytest.raises(ModelError, match="Rebuild it on this machine"):
        Detector(ENGINE)


def test_whole_gives_a_plain_plan_in_the_released_format(cli):
    run = cli("build", "--whole")
    assert "The engine runs conv1 to gemm1 in TensorRT." in run.err
    graph = onnx.load_from_string(pickle.loads(ENGINE.read_bytes())[1]).graph
    sides = [side.dim_value for side in graph.input[0].type.tensor_type.shape.dim]
    assert (graph.input[0].name, sides, graph.output[0].name) == ("image", [1, 3, 128, 128], "grid")
    assert "--whole" in Record.of(ENGINE).rebuild_command(ENGINE)
    fields = stored_record()
    del fields["ends"], fields["whole"]  # as earlier releases wrote it
    assert fields["format_version"] == 2
    record_path(ENGINE).write_text(json.dumps(fields))
    with Detector(ENGINE) as detector:
        assert len(detector(FRAME)) == 3


def test_fp32_and_graphs_stay_whole():
    assert build(fp32=True).ends == build(int8=True, graph_for=10).ends == ()


@pytest.mark.parametrize("capability", [(7, 2), (7, 5)])
def test_an_older_gpu_leaves_the_stem_to_tensorrt(monkeypatch, capability):
    monkeypatch.setattr(open_gpu(DESKTOP), "capability", capability)
    built = build(int8=True)
    assert built.ends == ("head",)
    assert (
        "The engine runs conv1 to conv7 in TensorRT, then gemm1 in yolo-edge's head." in built.notes
    )


def refuse_the_trunk(monkeypatch, script):
    monkeypatch.setattr(builder_rules, "INPUTS", builder_rules.INPUTS[:1])


def compute_wrongly(monkeypatch, script):
    script.distort = lambda output: -output if len(script.builds) == 1 else output


def refuse_the_ptx(monkeypatch, script):
    Path("stem.ptx").write_text("")
    monkeypatch.setattr(network, "STEM_PTX_PATH", Path("stem.ptx"))


@pytest.mark.parametrize("precision", ["fp16", "int8"])
@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (refuse_the_trunk, "HWC8"),
        (compute_wrongly, "away from"),
        (refuse_the_ptx, "could not start"),
    ],
)
def test_a_split_engine_that_fails_gives_way_to_a_whole_one(
    cli, use_tensorrt, driver, monkeypatch, fault, cause, precision
):
    script, engine = use_tensorrt(), Path(f"engines/shapes.{precision}.engine")
    fault(monkeypatch, script)
    run = cli("build", f"--{precision}")
    assert run.status == 0
    assert cause in run.err.partition("The split engine failed:")[2].partition("a whole one")[0]
    assert cli("build", f"--{precision}", "--whole", "-o", "whole.engine").status == 0
    assert engine.read_bytes() == Path("whole.engine").read_bytes()
    assert (stored_record(engine)["format_version"], Record.of(engine).ends) == (2, ())
    driver.reset()  # the missing kernel counts as a broken rule


def test_falling_back_does_not_calibrate_again(cli, use_tensorrt, monkeypatch, shapes_voc):
    refuse_the_trunk(monkeypatch, use_tensorrt())
    run = cli("build", "--int8", "--calib", shapes_voc)
    assert (run.status, run.err.count("Calibrating on")) == (0, 1)
    assert "on the check images" in run.err.partition("a whole one")[2]


def test_a_whole_engine_that_fails_is_not_tried_twice(cli, use_tensorrt):
    script = use_tensorrt()
    script.distort = np.zeros_like
    assert_refused(cli("build", "--whole"), "away from")
    assert len(script.builds) == 1
