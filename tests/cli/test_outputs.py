"""No output lands on an input, and no failed write is silent."""

import errno
import json
import os
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import pytest
from PIL import Image

from tests.datasets.forms import write_other_forms
from tests.helpers import assert_refused, files_under, write_clip
from yolo_edge.media import recording
from yolo_edge.media.images import WRITTEN_SUFFIXES, read_image
from yolo_edge.media.scenes import make_scene

MODEL = "export/shapes.onnx"
PICTURE = Image.fromarray(make_scene(228, 400, 300).frame)
QUICK = "import yolo_edge.benchmarks.suite as s; s.TURNS = 1; import yolo_edge.__main__"


@pytest.fixture(autouse=True)
def materials(workspace, shapes_voc):
    shutil.copytree(shapes_voc, "voc")
    Path("in").mkdir()
    PICTURE.save("in/a.png")


def run_apart(*arguments, most_bytes=resource.RLIM_INFINITY, **streams):
    """`most_bytes` stands for a disk that fills up."""
    return subprocess.run(
        [sys.executable, "-B", "-c", QUICK, *map(str, arguments)],
        **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **streams},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes)),
        text=True,
        timeout=120,
    )


@pytest.fixture
def closed_pipe():
    reading, writing = os.pipe()
    os.close(reading)
    yield writing
    os.close(writing)


@pytest.mark.parametrize("link", [os.link, os.symlink])
@pytest.mark.parametrize(
    ("command", "source"),
    [
        ("bench --data voc --json OUT", "voc/Annotations/500.xml"),
        ("bench --data voc --report OUT", "voc/JPEGImages/501.png"),
        ("bench --data voc --json OUT", "voc/ImageSets/Main/test.txt"),
        ("bench --data forms/coco.json --json OUT", "forms/coco.json"),
        ("bench --data forms/data.yaml --json OUT", "forms/labels/é t/500.txt"),
        ("bench --images list.txt --json OUT", "in/a.png"),
        ("bench --images in --reference engines/shapes.fp32.onnx --json OUT", MODEL),
        ("build --int8 --calib list.txt -o OUT", "in/a.png"),
        ("build --int8 --calib list.txt -o RECORD", "list.txt"),
        ("detect in --json OUT", MODEL),
        ("detect in --json OUT", "in/a.png"),
        ("detect file://clip.avi --json OUT", "clip.avi"),
    ],
)
def test_an_input_by_any_name_is_no_output(cli, command, source, link):
    cli("build")
    write_other_forms(Path("voc"), Path("forms"))
    write_clip("clip.avi", 2)
    Path("list.txt").write_text("in/a.png")
    link(source, "out.onnx.json" if "RECORD" in command else "out.onnx")
    before = files_under(".")
    run = cli(*command.replace("OUT", "out.onnx").replace("RECORD", "out.onnx").split())
    assert_refused(run, "would be lost", source)
    assert files_under(".") == before


@pytest.mark.parametrize(
    "command", ["bench --json out/a.png --report in/../out/a.png", "detect in --json out/a.png"]
)
def test_two_outputs_are_not_one_file(cli, command):
    more = ["--save", "out", "--model", MODEL] * command.startswith("detect")
    assert_refused(cli(*command.split(), *more), "are one file")


@pytest.mark.parametrize("suffix", [*WRITTEN_SUFFIXES, ".JPG", ".avi", ".mkv", ".mov", ".mp4"])
def test_save_replaces_its_own_drawings_and_nothing_else(cli, suffix):
    source, is_video = Path(f"b{suffix}"), suffix.lower() not in WRITTEN_SUFFIXES
    write_clip(source, 3) if is_video else PICTURE.save(source)
    command = "detect", source, "--model", MODEL, "--save", "out"
    assert [cli(*command).status for _ in range(2)] == [0, 0]
    assert list(Path("out").iterdir()) == [Path("out", source)]
    if is_video:
        assert sum(iter(cv2.VideoCapture(f"out/{source}").grab, False)) == 3
    else:
        assert read_image(Path("out", source)).shape == (300, 400, 3)
    assert_refused(cli("detect", f"out/{source}", *command[2:]), "would be lost")
    shutil.copy(source, "out")
    assert_refused(cli(*command), f"would replace out/{source}")
    assert Path("out", source).read_bytes() == source.read_bytes()


def test_an_original_in_the_save_folder_is_read_and_kept(cli):
    Path("in/out").mkdir()
    PICTURE.save("in/out/b.png")
    for _ in range(2):
        run = cli("detect", "in", "--model", MODEL, "--save", "in/out")
        assert [line.split(":")[0] for line in run.out.splitlines()] == ["in/a.png", "in/out/b.png"]


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("build -o old.onnx", "old.onnx"),
        ("detect in --save out", "out/a.png"),
        ("detect b.jpg --save out", "out/b.jpg"),
        ("detect voc --json old.json", "old.json"),
        ("detect clip.avi --save out", "out/clip.avi"),
        ("detect clip.mp4 --save out", "out/clip.mp4"),
        ("bench export/shapes.onnx --data voc --report old.html", "old.html"),
    ],
)
def test_a_full_disk_is_named_and_keeps_the_old_output(cli, command, output):
    PICTURE.save("b.jpg")
    for name in ("clip.avi", "clip.mp4"):
        write_clip(name, 12)
    arguments = [*command.split(), *["--model", MODEL] * command.startswith("detect")]
    assert cli(*arguments).status == 0
    before = files_under(".")
    # Only the last write is cut short, which some libraries do not notice.
    size = Path(output).stat().st_size
    most = size // 2 if "bench" in command else size - 30  # a report's size varies with its times
    run = run_apart(*arguments, most_bytes=most)
    assert run.returncode == 2
    assert f"Error: {output} could not be written: File too large." in run.stderr
    assert files_under(".") == before


def test_a_video_that_lost_frames_to_a_passing_fault_is_not_kept(cli, monkeypatch):
    write_clip("clip.mp4", 5)
    encode = recording.Recorder._encode

    def fail_once(recorder, shot, found):
        if shot.number == 2:
            raise OSError(errno.ENOSPC, "No space left")
        encode(recorder, shot, found)

    monkeypatch.setattr(recording.Recorder, "_encode", fail_once)
    run = cli("detect", "clip.mp4", "--model", MODEL, "--save", "out")
    assert_refused(run, "out/clip.mp4 could not be written")
    assert not files_under("out")


def test_a_killed_live_recording_may_be_replaced(cli):
    write_clip("clip.avi", 3)
    command = "detect", f"file://{Path.cwd()}/clip.avi", "--model", MODEL, "--save", "out"
    killed = f"import os, {recording.__name__} as r; r.Recorder.finish = lambda _: os._exit(9)"
    program = [sys.executable, "-c", f"{killed}; import yolo_edge.__main__", *command]
    assert subprocess.run(program, capture_output=True).returncode == 9
    assert cli(*command).status == 0
    assert list(Path("out").iterdir()) == [Path("out/live.mkv")]


def test_lines_stay_whole_when_the_disk_fills():
    run = run_apart("detect", "voc", "--model", MODEL, "--json", "a.jsonl", most_bytes=2000)
    assert (run.returncode, "a.jsonl could not be written" in run.stderr) == (2, True)
    assert len([json.loads(line) for line in Path("a.jsonl").read_text().splitlines()]) > 1


@pytest.mark.parametrize("streams", [["stdout"], ["stdout", "stderr"]])
def test_a_closed_stream_loses_no_file_and_fails_no_gate(cli, closed_pipe, streams):
    cli("build", "--int8")
    closed = dict.fromkeys(streams, closed_pipe)
    gate = "--data", "voc", "--max-map-drop", 5, "--json", "b.json", "--report", "r.html"
    assert run_apart("bench", *gate, **closed).returncode == 0
    assert json.loads(Path("b.json").read_text())["passed"]
    assert "PASSED" in Path("r.html").read_text("utf-8")
    assert run_apart("detect", "voc", "--json", "d.json", **closed).returncode == 0
    assert len(json.loads(Path("d.json").read_text())["images"]) == 20
    assert run_apart("detect", "missing", **closed).returncode == 2


def test_with_no_reader_and_no_file_to_write_detect_stops(closed_pipe):
    Path("in/z.png").write_text("an error, if it were reached")
    run = run_apart("detect", "in", "--model", MODEL, stdout=closed_pipe)
    assert (run.returncode, run.stderr) == (0, "")


def test_results_that_a_full_disk_cuts_short_are_an_error():
    with Path("log").open("w") as log:
        run = run_apart("detect", "voc", "--model", MODEL, stdout=log, most_bytes=100)
    assert (run.returncode, "standard output could not be written" in run.stderr) == (2, True)
