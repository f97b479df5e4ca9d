"""`Camera` and `watch`, against network cameras that the tests serve themselves."""

import time
from contextlib import ExitStack
from itertools import islice

import pytest

from tests.media.servers import MjpegServer, RtspServer, Visit, number_in
from yolo_edge import InputError
from yolo_edge.media import Camera, watch

SERVERS = pytest.mark.parametrize("kind", [MjpegServer, RtspServer])

pytestmark = pytest.mark.usefixtures("quick_timeouts")


def test_a_slow_detector_gets_fresh_frames_from_three_cameras():
    """The frames are far apart, so that a busy machine's delays are small beside the limit."""
    period, inference = 0.4, 0.47
    with ExitStack() as stack:
        kinds = MjpegServer, MjpegServer, RtspServer
        servers = [stack.enter_context(kind(Visit(99), fps=1 / period)) for kind in kinds]
        cameras = [stack.enter_context(Camera(server.url)) for server in servers]
        ages, ends = [[], [], []], []
        for index, shot in islice(watch(*cameras), 15):
            sent = servers[index].sent[number_in(shot)]
            ages[index].append(time.time() - sent)
            assert 0 <= shot.time - sent < 2 * period
            time.sleep(inference)
            ends.append(index)
    print("Oldest, in frame periods, before the inference:", [max(x) / period for x in ages])
    assert min(map(len, ages)) >= 3
    assert max(map(max, ages)) < 2 * period
    assert all(camera.dropped >= camera.frames - 1 for camera in cameras)


@SERVERS
@pytest.mark.parametrize("ending", ["close", "hang"])
def test_a_stream_that_changes_size_or_drops_recovers(kind, ending):
    sizes = [(192, 96), (384, 128)]
    visits = Visit(15, ending, sizes), Visit(999, sizes=[(240, 64)])
    with kind(*visits) as server, Camera(server.url) as camera:
        shots = []
        while not shots or shots[-1].size != (240, 64):
            shots.append(camera.read(timeout=20))
    assert list(dict.fromkeys(shot.size for shot in shots)) == [*sizes, (240, 64)]
    for numbers in ([shot.number for shot in shots], list(map(number_in, shots))):
        assert numbers == sorted(set(numbers))
    assert (camera.reconnections, camera.frames + camera.dropped) == (1, shots[-1].number + 1)
    assert camera.read() is None


@SERVERS
def test_a_lost_camera_is_given_up_unless_patience_has_no_end(kind):
    with kind(Visit(5)) as server, Camera(server.url, patience=0.2) as camera:
        with pytest.raises(InputError, match="did not come back"):
            list(camera)
        with Camera(server.url) as absent, pytest.raises(InputError, match="gives no frames"):
            absent.read()
        with Camera(server.url, patience=None) as patient:
            with pytest.raises(TimeoutError):
                patient.read(timeout=0.5)
            server.visits.append(Visit(99))
            assert patient.read(timeout=20).number >= 0


def test_a_stalled_camera_holds_up_no_other_and_is_waited_for_while_they_run():
    with ExitStack() as stack:
        plans = Visit(3, "hang"), Visit(0, "hang"), Visit(9999)
        servers = [stack.enter_context(MjpegServer(visit)) for visit in plans]
        cameras = [stack.enter_context(Camera(server.url, patience=0)) for server in servers]
        shots = watch(*cameras)
        with pytest.warns(RuntimeWarning, match="gives no frames.*The others go on"):
            while cameras[2].frames < 100:
                next(shots)
        assert cameras[2].frames > cameras[2].dropped
        servers[0].visits.append(Visit(99))
        assert any(index == 0 for index, _ in islice(shots, 500))
        for camera in cameras:
            camera.close()
        with pytest.raises(InputError, match="gives no frames"):
            next(shots)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("admin:secret@nowhere", {}, r"^\[address hidden\] is not a camera"),
        ("rtsp://127.0.0.1:9", {"fps": 30}, "Only a V4L2 or CSI camera"),
        ("csi://front", {}, "csi://0"),
        ("csi://0", {"format": "mjpeg"}, "one of nv12"),
        (0, {"size": "large"}, "WIDTHxHEIGHT"),
        (0, {"patience": -1}, "patience"),
        ("videotestsrc ! fakesink", {}, "needs an appsink"),
    ],
)
def test_what_cannot_be_opened_is_refused_at_once(source, options, message):
    with pytest.raises(InputError, match=message):
        Camera(source, **options)
