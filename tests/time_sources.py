"""Time each colour order through `Detector`, and each kind of source through `detect`.

Usage: python -m tests.time_sources PHOTOGRAPH MODEL...

It is a measurement and no test. It lives here because it uses the tests' network cameras.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

from benchmarks.gpu_check.cases import random_frame
from tests.helpers import as_yuv
from tests.media.servers import MjpegServer, RtspServer, Visit
from tests.media.test_video import write_video
from yolo_edge import Detector
from yolo_edge.media.images import read_image
from yolo_edge.runtime.frames import COLOR_ORDERS

SIZES = (640, 480), (1920, 1080), (3840, 2160)
FRAMES, WARM_UP, CAMERA_FPS = 50, 10, 30


def in_color(frame, color):
    if COLOR_ORDERS[color].is_yuv:
        return as_yuv(frame, color)[0]
    return (
        frame if color == "bgr" else cv2.cvtColor(frame, getattr(cv2, f"COLOR_BGR2{color.upper()}"))
    )


def through_detector(detector, frame, color):
    frame, times = in_color(frame, color), []
    for _ in range(FRAMES):
        start = time.perf_counter()
        detector(frame, color)
        times.append(time.perf_counter() - start)
    return 1000 * np.median(times)


def through_detect(model, source, *options):
    """From one printed line to the next, so start-up is left out."""
    command = [sys.executable, "-m", "yolo_edge", "detect", source, "--model", model, *options]
    command += ["--max-frames", str(FRAMES)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        times = [time.perf_counter() for _ in process.stdout]
    assert (process.returncode, len(times)) == (0, FRAMES), command
    return 1000 * np.diff(times[WARM_UP:]).mean()


def sources(model, frame, folder):
    def panned(number, *_):
        return np.roll(frame, 4 * number, axis=1)

    frames = [panned(number) for number in range(FRAMES)]
    for number, pixels in enumerate(frames):
        cv2.imwrite(str(folder / f"{number}.jpg"), pixels)
    files = {"JPEG files": folder}
    for name, matrix in (("BT.601", "smpte170m"), ("BT.709", "bt709")):
        options = {"preset": "veryfast", "colorspace": matrix}
        files[f"H.264 file, {name}"] = write_video(folder / f"{matrix}.mp4", frames, **options)
    for name, path in files.items():
        yield name, through_detect(model, path)
        yield f"{name}, `--save`", through_detect(model, path, "--save", folder.with_name("drawn"))
    for name, kind in (("MJPEG", MjpegServer), ("RTSP", RtspServer)):
        visit = Visit(99_999, sizes=[frame.shape[1::-1]])
        with kind(visit, fps=CAMERA_FPS, picture=panned, loop=10) as server:
            yield f"{name} at {CAMERA_FPS} fps", through_detect(model, server.url)


def main(photograph, *models):
    os.environ["no_proxy"] = "127.0.0.1"
    for model in models:
        rows = {}
        for size in SIZES:
            # A camera's grain, which a smooth enlargement lacks, makes decoding slower.
            frame = cv2.resize(read_image(Path(photograph)), size)
            frame = cv2.add(frame, random_frame(0, *size) // 64)
            with Detector(model) as detector:
                times = [(x, through_detector(detector, frame, x)) for x in COLOR_ORDERS]
            with tempfile.TemporaryDirectory() as folder:
                Path(folder, "in").mkdir()
                times += sources(model, frame, Path(folder, "in"))
            for name, milliseconds in times:
                rows.setdefault(name, []).append(f"{milliseconds:.1f}")
        print(f"| {model}, ms a frame | {' | '.join('{}x{}'.format(*size) for size in SIZES)} |")
        for name, cells in rows.items():
            print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
