"""Videos, and a network camera that the tests serve themselves."""

import json
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import cv2
import pytest

from tests.helpers import assert_refused, files_under
from yolo_edge.media import video
from yolo_edge.media.scenes import make_scene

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
def camera(monkeypatch):
    """Serves MJPEG. Each connection takes the next of `plan`: some frames, then an ending."""
    plan, over = [], threading.Event()
    jpeg = cv2.imencode(".jpg", FRAME)[1].tobytes()
    part = b"--x\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n" % (
        len(jpeg),
        jpeg,
    )

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if not plan:
                return self.send_error(503)
            count, ending = plan.pop(0)
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=x")
            self.end_headers()
            with suppress(OSError):
                for _ in range(count):
                    self.wfile.write(part)
                    time.sleep(0.005)
            return over.wait(30 * (ending == "hang"))

        def log_message(self, *_):
            pass

    monkeypatch.setattr(video, "PATIENCE", 1)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield f"http://admin:secret@127.0.0.1:{server.server_port}/cam?token=secret", plan
    over.set()
    server.shutdown()
    server.server_close()


def test_a_file_gives_every_frame(cli, clip):
    assert cli("detect", clip, *MODEL, "--json", "found.json", "--save", "out").status == 0
    found = [(line["frame"], line["time"], len(line["detections"])) for line in lines()]
    assert found == [(number, number / 10, 3 * (number % 2)) for number in range(12)]
    assert len(frames_in(Path("out", clip))) == 12


def test_a_lost_camera_is_reopened_and_then_given_up_and_its_password_is_not_shown(cli, camera):
    url, plan = camera
    plan += [(40, "close"), (40, "hang")]
    run = cli("detect", url, *MODEL, "--json", "found.json", "--save", "out")
    assert_refused(run, "did not come back")
    assert 40 < lines()[-1]["frame"] < 80
    assert len(frames_in("out/live.mkv")) == len(lines())
    assert "secret" not in run.out + run.err + Path("found.json").read_text()


@pytest.mark.parametrize("password", ["my s3cret", "my/s3cret", "my@s3cret"])
def test_streams_of_one_host_differ_only_by_their_index(cli, camera, password):
    url, plan = camera
    plan += [(40, "close"), (40, "close")]
    host = url.partition("@")[2].partition("/")[0]
    urls = f"http://admin:{password}@{host}/", f"http://{host}/pwd={password}"
    run = cli("detect", *urls, *MODEL, "--max-frames", 1, "--json", "found.json", "--save", "out")
    assert [(line["path"], line["source"]) for line in lines()] == [
        (f"http://{host}", index) for index in (0, 1)
    ]
    assert "s3cret" not in run.out + run.err
    assert sorted(path.name for path in Path("out").iterdir()) == ["live-0.mkv", "live-1.mkv"]


def test_a_pipeline_is_named_by_its_first_element_and_its_files_are_inputs():
    stream = video.Stream.named('filesrc location="a b.mp4" user-pw="s3 cret" ! appsink')
    assert (stream.label, stream.files) == ("filesrc pipeline", [Path("a b.mp4")])


def test_a_slow_consumer_gets_the_newest_frame(camera):
    url, plan = camera
    plan.append((3000, "close"))
    reader = video.Reader(video.Stream.named(url))
    shots = iter(reader)
    first = next(shots)
    time.sleep(1)
    assert next(shots).number > first.number + 10
    reader.close()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_what_was_written_before_an_interrupt_is_valid(camera, stop):
    url, plan = camera
    plan.append((3000, "close"))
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
        (["a clip.avi", "0"], "give it alone"),
        (["videotestsrc ! appsink"], "no GStreamer"),
    ],
)
def test_bad_sources_change_nothing(cli, clip, arguments, message):
    for name in ("text.mp4", "found.json"):
        Path(name).write_text("text")
    before = files_under(".")
    assert_refused(cli("detect", *arguments, *MODEL), message)
    assert files_under(".") == before
