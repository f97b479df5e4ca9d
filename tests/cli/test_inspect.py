import hashlib
import json
from pathlib import Path

import pytest

import yolo_edge
from tests.helpers import assert_refused
from tests.paths import shared

pytestmark = pytest.mark.usefixtures("workspace")

EXPORT, ENGINE = Path("export/shapes.onnx"), Path("engines/shapes.int8.onnx")


def test_an_engine(cli):
    cli("build", "--int8", "--conf", 0.35)
    run = cli("inspect", ENGINE, "--json", "i.json")
    found, digest = json.loads(Path("i.json").read_text()), hashlib.sha256(ENGINE.read_bytes())
    for text in ("circle, square, triangle", "128x128", "int8", "0.35", digest.hexdigest()):
        assert text in run.out
    assert (run.status, "Runs here    yes" in run.out) == (0, True)
    keys = "kind", "precision", "conf", "intact", "runs_here", "sha256"
    assert [found[key] for key in keys] == ["engine", "int8", 0.35, True, True, digest.hexdigest()]


def test_an_export_and_one_that_has_no_digest():
    ours, old = map(yolo_edge.inspect, (EXPORT, shared("released/shapes.onnx")))
    assert (ours.kind, ours.calibrated, ours.conf, ours.intact) == ("export", True, 0.2, True)
    assert (old.intact, old.runs_here) == (None, True)


def test_a_damaged_file(cli):
    content = bytearray(EXPORT.read_bytes())
    content[len(content) // 2] ^= 1
    EXPORT.write_bytes(content)
    run = cli("inspect", EXPORT, "--json", "i.json")
    assert_refused(run, "damaged")
    assert json.loads(Path("i.json").read_text())["intact"] is False


def test_an_engine_for_another_machine(cli):
    cli("build", "--int8")
    plan = {"tensorrt": "10.3.0", "gpu": "Orin (sm_87)", "sha256": hashlib.sha256(b"a").hexdigest()}
    record = {**json.loads(Path(f"{ENGINE}.json").read_text()), "plan": plan}
    Path("orin.engine").write_bytes(b"a")
    Path("orin.engine.json").write_text(json.dumps(record))
    run = cli("inspect", "orin.engine")
    assert (run.status, "TensorRT 10.3.0 on Orin (sm_87)" in run.out) == (1, True)
    assert "Intact       yes\nRuns here    NO." in run.out
    Path("orin.engine").write_bytes(b"b")
    assert_refused(cli("inspect", "orin.engine"), "damaged")


def test_bad_input(cli):
    assert_refused(cli("inspect", "missing.engine"), "missing.engine")
    assert_refused(cli("inspect", EXPORT, "--json", EXPORT), "would be lost")
