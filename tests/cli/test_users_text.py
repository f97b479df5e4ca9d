"""File names and passwords, in whatever a command prints or saves."""

import shutil
from pathlib import Path

import pytest

pytestmark = pytest.mark.usefixtures("workspace")

NAME = "\x1b[2Ja\nb\u202e"
URL = "http://admin:my s3cret@127.0.0.1:9//s3cret/"


@pytest.mark.parametrize(
    "command",
    [
        "detect NAME.png --model export/shapes.onnx",
        "detect NAME.txt --model export/shapes.onnx",
        "detect NAME.missing",
        "build NAME.onnx",
        "build NAME.onnx --graph-for 8",
        "build NAME.onnx NAME.onnx",
        "bench export/shapes.onnx NAME.onnx --images NAME.list --report r.html",
    ],
)
def test_control_characters_in_file_names_are_escaped(cli, shapes_voc, command, monkeypatch):
    monkeypatch.setattr("yolo_edge.benchmarks.suite.TURNS", 1)
    monkeypatch.setenv("COLUMNS", "200")
    picture = shutil.copy(shapes_voc / "JPEGImages/500.png", f"{NAME}.png")
    shutil.copy("export/shapes.onnx", f"{NAME}.onnx")
    Path(f"{NAME}.txt").write_text("text")
    Path(f"{NAME}.list").mkdir()
    shutil.copy(picture, f"{NAME}.list")
    run = cli(*(word.replace("NAME", NAME) for word in command.split()))
    reports = [path.read_text("utf-8") for path in Path().glob("r.html")]
    for text in (run.out + run.err, *reports):
        assert r"\x1b[2Ja" in text
        assert not any(raw in text for raw in ("\x1b", "a\nb", "\u202e"))


@pytest.mark.parametrize(
    "command",
    [
        "detect . --model URL",
        "detect . --model=URL",
        "build --backend URL",
        "bench --images URL",
        "bench --images list.txt",
        "bench --data URL",
        "build URL",
        "build export/shapes.onnx URL",
        "URL",
    ],
)
def test_a_url_in_the_wrong_place_keeps_its_password(cli, shapes_voc, command):
    shutil.copy(shapes_voc / "JPEGImages/500.png", ".")
    Path("list.txt").write_text(URL)
    run = cli(*(word.replace("URL", URL) for word in command.split()))
    assert (run.status, "http://127.0.0.1:9" in run.err) == (2, True)
    assert "s3cret" not in run.err


@pytest.mark.parametrize("source", ["admin:s3cret@camera/live", "rtsp:/admin:s3cret@camera/live"])
def test_a_mistyped_url_keeps_its_password(cli, source):
    run = cli("detect", source)
    assert ("does not exist" in run.err, "s3cret" in run.err) == (True, False)
