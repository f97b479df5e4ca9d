"""Videos, and a network camera that the tests serve themselves."""

import json
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import cv2
import numpy as np
import pytest

from tests.helpers import assert_refused, files_under
from tests.media.servers import MjpegServer, RtspServer, Visit
from yolo_edge.media import Camera
from yolo_edge.media.scenes import make_scene
from yolo_edge.media.stream import Stream

FRAME = make_scene(228, 400, 300).frame
MODEL = "--model", "export/shapes.onnx"

pytestmark = pytest.mark.usefixtures("workspace")


def lines():
    return [json.loads(line) for line in Path("found.json").read_text().splitlines()]


def frames_in(path):
    capture = cv2.VideoCapture(str(path))
    return list(iter(lambda: capture.read()[0], False))


@pytest.fixture
def clip(cli):
    writer = cv2.VideoWriter("a clip.avi", cv2.VideoWriter.fourcc(*"MJPG"), 10, (400, 300))
    for number in range(12):
        writer.write(FRAME * (number % 2))
    writer.release()
    return "a clip.avi"


@pytest.fixture
def camera(quick_timeouts, monkeypatch):
    """Serves MJPEG. Each connection takes the next of `plan`: some frames, then an ending."""
    monkeypatch.setitem(Camera.__init__.__kwdefaults__, "patience", 1)
    with MjpegServer(fps=200, picture=lambda *_: FRAME) as server:
        yield server.url.replace("//", "//admin:secret@") + "?token=secret", server.visits


def test_a_file_gives_every_frame(cli, clip):
    assert cli("detect", clip, *MODEL, "--json", "found.json", "--save", "out").status == 0
    found = [(line["frame"], line["time"], len(line["detections"])) for line in lines()]
    assert found == [(number, number / 10, 3 * (number % 2)) for number in range(12)]
    assert len(frames_in(Path("out", clip))) == 12


def test_a_lost_camera_is_reopened_and_then_given_up_and_its_password_is_not_shown(cli, camera):
    url, plan = camera
    plan += [Visit(40, "close"), Visit(40, "hang")]
    run = cli("detect", url, *MODEL, "--json", "found.json", "--save", "out")
    assert_refused(run, "did not come back")
    assert 40 < lines()[-1]["frame"] < 80
    assert len(frames_in("out/live.mkv")) == len(lines())
    assert "secret" not in run.out + run.err + Path("found.json").read_text()


@pytest.mark.parametrize("password", ["my s3cret", "my/s3cret", "my@s3cret"])
def test_streams_of_one_host_differ_only_by_their_index(cli, camera, password):
    url, plan = camera
    plan += [Visit(40, "close"), Visit(40, "close")]
    host = url.partition("@")[2].partition("/")[0]
    urls = f"http://admin:{password}@{host}/", f"http://{host}/pwd={password}"
    run = cli("detect", *urls, *MODEL, "--max-frames", 1, "--json", "found.json", "--save", "out")
    assert sorted((line["path"], line["source"]) for line in lines()) == [
        (f"http://{host}", index) for index in (0, 1)
    ]
    assert "s3cret" not in run.out + run.err
    assert sorted(path.name for path in Path("out").iterdir()) == ["live-0.mkv", "live-1.mkv"]


def test_a_pipeline_is_named_by_its_first_element_and_its_files_are_inputs():
    stream = Stream.named('filesrc location="a b.mp4" user-pw="s3 cret" ! appsink')
    assert (stream.label, stream.files) == ("filesrc pipeline", [Path("a b.mp4")])


def test_a_slow_consumer_gets_the_newest_frame(camera):
    url, plan = camera
    plan.append(Visit(3000, "close"))
    with Camera(url) as reader:
        first = reader.read()
        time.sleep(1)
        assert reader.read().number > first.number + 10


def test_live_sources_are_read_together_and_saved_at_the_speed_they_happened(cli, quick_timeouts):
    scene = {"picture": lambda *_: FRAME}
    visit = Visit(999, sizes=[(400, 300)])
    with MjpegServer(visit, fps=7, **scene) as slow, RtspServer(visit, fps=40, **scene) as quick:
        options = "--max-frames", 8, "--json", "-", "--save", "out", "--classes", "circle,1"
        start = time.time()
        run = cli("detect", slow.url, quick.url, *MODEL, *options, "--threads", 1)
    entries = list(map(json.loads, run.out.splitlines()))
    assert {row["name"] for entry in entries for row in entry["detections"]} == {"circle", "square"}
    assert entries[-1]["source"] == 0  # though it was named first
    origins = [entry["timestamp"] - entry["time"] for entry in entries]
    assert start <= min(origins) <= max(origins) < min(origins) + 0.1
    for source in (0, 1):
        times = np.array([entry["time"] for entry in entries if entry["source"] == source])
        with Camera(f"out/live-{source}.mkv") as saved:
            assert [shot.time for shot in saved] == pytest.approx(times - times[0], abs=0.005)
        assert re.search(
            rf"Source {source}, .*: 8 frames, \S+ frames a second, \d+ dropped", run.err
        )


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_what_was_written_before_an_interrupt_is_valid(camera, stop):
    url, plan = camera
    plan.append(Visit(3000, "close"))
    program = (
        "import signal; signal.signal(2, signal.default_int_handler); import yolo_edge.__main__"
    )
    options = url, *MODEL, "--json", "found.json", "--save", "out"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", program, "detect", *options], **pipes) as process:
        assert all("circle" in process.stdout.readline() for _ in range(5))
        process.send_signal(stop)
        assert "Traceback" not in process.communicate(timeout=20)[1]
    assert 5 <= len(lines()) <= len(frames_in("out/live.mkv")) <= len(lines()) + 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["text.mp4", "--json", "found.json"], "gives no frames"),
        (["a clip.avi", "--save", "."], "would replace"),
        (["a clip.avi", "--json", "a clip.avi"], "would be lost"),
        (["a clip.avi", "--camera-fps", 5], "V4L2 or CSI"),
        (["a clip.avi", "--classes", "circle,cat", "--save", "out"], "no class 'cat'"),
        (["videotestsrc ! appsink"], "no GStreamer"),
    ],
)
def test_bad_sources_change_nothing(cli, clip, arguments, message):
    for name in ("text.mp4", "found.json"):
        Path(name).write_text("text")
    before = files_under(".")
    assert_refused(cli("detect", *arguments, *MODEL), message)
    assert files_under(".") == before
