import json
import signal
import subprocess
import sys
import time

import numpy as np

from tests.media.servers import MjpegServer, RtspServer, Visit
from tests.paths import ROOT
from yolo_edge.demo.dataset import SHAPES_CHECKPOINT
from yolo_edge.export import export_checkpoint
from yolo_edge.media.scenes import make_scene

EXAMPLE = ROOT / "examples/rover.py"
SCENE = make_scene(228, 400, 300)


def under_a_sky(number, *_):
    """The scene creeps sideways. The sky is a fifth of the picture, and has shapes too."""
    return np.roll(np.vstack([SCENE.frame[:76], SCENE.frame]), number % 8, axis=1)


def test_it_tracks_on_two_cameras_until_ctrl_c(tmp_path, quick_timeouts):
    assert len(EXAMPLE.read_text().splitlines()) < 50
    names, log = ["person", "car", "cone"], tmp_path / "rover.jsonl"
    model = export_checkpoint(SHAPES_CHECKPOINT, tmp_path / "m.onnx", names=names).path
    front = RtspServer(Visit(9999, sizes=[(400, 376)]), picture=under_a_sky)
    rear = MjpegServer(Visit(9999), picture=lambda *_: SCENE.frame)
    log.touch()

    def entries(camera):
        lines = log.read_text().split("\n")[:-1]
        return [entry for entry in map(json.loads, lines) if entry["camera"] == camera]

    def as_in_a_terminal():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    command = [sys.executable, EXAMPLE, model, front.url, rear.url, log]
    with front, rear, subprocess.Popen(command, preexec_fn=as_in_a_terminal) as rover:
        while min(len(entries("front")), len(entries("rear"))) < 12 and rover.poll() is None:
            time.sleep(0.1)
        rover.send_signal(signal.SIGINT)
        assert rover.wait(30) == 0
    for camera, sky in (("front", 76), ("rear", 0)):
        early, late = ({x["name"]: x for x in entries(camera)[n]["tracks"]} for n in (5, 11))
        assert [early[name]["id"] for name in names] == [late[name]["id"] for name in names]
        boxes = SCENE.boxes[np.argsort(SCENE.class_ids)] + [0, sky, 0, sky]
        np.testing.assert_allclose([late[name]["box"] for name in names], boxes, atol=25)
