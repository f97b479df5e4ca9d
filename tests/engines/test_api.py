"""`yolo_edge.build`, as a release script calls it."""

from pathlib import Path

import pytest

import yolo_edge

pytestmark = pytest.mark.usefixtures("workspace")


def test_it_has_the_commands_defaults_and_prints_only_when_asked(capsys):
    built = yolo_edge.build(int8=True)
    assert capsys.readouterr() == ("", "")
    assert repr(built).startswith(f"BuildResult(path={Path('engines/shapes.int8.onnx')!r}, backend")
    assert (built.backend, built.precision, built.trtexec_command) == ("cpu", "int8", None)
    assert 0 < built.probe_error < 0.1
    assert built.agreement.matched > 10
    assert "Using export/shapes.onnx" in built.notes
    with yolo_edge.Detector(built) as detector:
        assert repr(detector).startswith("Detector('engines/shapes.int8.onnx', cpu int8 on ")
    assert repr(detector).endswith("3 classes, conf=0.2, iou=0.4, closed)")
    content = built.path.read_bytes()
    yolo_edge.build(int8=True, verbose=True)
    out, err = capsys.readouterr()
    assert (out, "sensitivity" in err, built.path.read_bytes()) == ("", True, content)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"backend": "gpu"}, "auto, tensorrt, cpu"),
        ({"device": -1}, "whole number"),
        ({"graph_for": "8"}, "8, 10 or 11"),
        ({"fp16": True, "int8": True}, "one of"),
    ],
)
def test_it_checks_its_own_options(options, message):
    with pytest.raises(yolo_edge.InputError, match=message):
        yolo_edge.build(**options)
