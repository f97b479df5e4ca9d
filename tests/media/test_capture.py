"""V4L2 cameras and GStreamer pipelines, over a stand-in for OpenCV's capture."""

import time

import cv2
import numpy as np
import pytest

from benchmarks.gpu_check.cases import random_frame
from yolo_edge import InputError
from yolo_edge.media import Camera
from yolo_edge.media.pipelines import with_known_color

SIDES = cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT
CODES = {cv2.VideoWriter.fourcc(*x): x for x in ("YUYV", "NV12", "MJPG")}


@pytest.fixture
def opencv(monkeypatch):
    class Capture:
        """It has two sizes, and starts in YUYV."""

        opened, shape_of_raw, gives = None, None, None

        def __init__(self, *arguments):
            Capture.opened, Capture.released = arguments, False
            self.values = {cv2.CAP_PROP_FOURCC: next(iter(CODES)), cv2.CAP_PROP_FPS: 30}
            self.values.update({**dict(zip(SIDES, (64, 48))), cv2.CAP_PROP_CONVERT_RGB: 1})

        def isOpened(self):
            return True

        def set(self, name, value):
            if accepted := name not in SIDES or value in (64, 48, 128, 96):
                self.values[name] = value
            return accepted

        def get(self, name):
            stamp = 1000 * (time.monotonic() - 0.5)
            return stamp if name == cv2.CAP_PROP_POS_MSEC else self.values.get(name, -1)

        def read(self):
            time.sleep(0.005)
            raw = CODES[self.values[cv2.CAP_PROP_FOURCC]].lower()
            color = self.gives or ("bgr" if self.values[cv2.CAP_PROP_CONVERT_RGB] else raw)
            frame = random_frame(0, *map(self.get, SIDES), color)
            return True, Capture.shape_of_raw(
                frame
            ) if color == raw and self.shape_of_raw else frame

        def release(self):
            Capture.released = True

    monkeypatch.setattr(cv2, "VideoCapture", Capture)
    monkeypatch.setattr(cv2.videoio_registry, "hasBackend", lambda _: True)
    return Capture


def first_shot(source, **options):
    with Camera(source, **options) as camera:
        return camera.read(timeout=20)


@pytest.mark.parametrize("flat", [False, True])
@pytest.mark.parametrize(("asked", "color"), [(None, "yuyv"), ("NV12", "nv12"), ("mjpeg", "bgr")])
def test_a_v4l2_camera_is_asked_and_its_raw_frames_are_passed_on(opencv, flat, asked, color):
    opencv.shape_of_raw = (lambda frame: frame.reshape(1, -1)) if flat else None
    shot = first_shot(2, size=(128, 96), fps=15, format=asked)
    assert (opencv.opened, opencv.released) == ((2, cv2.CAP_V4L2), True)
    assert (shot.color, shot.size) == (color, (128, 96))
    np.testing.assert_array_equal(shot.frame, random_frame(0, 128, 96, color))
    assert 0.5 <= time.time() - shot.time < 20  # by the driver's own stamp


def test_a_size_that_the_camera_lacks_is_said(opencv):
    with pytest.warns(RuntimeWarning, match=r"no size \(640, 480\) here, and gives \(64, 48\)"):
        assert first_shot("0", size="640x480").size == (64, 48)


def test_a_raw_frame_of_another_length_is_left_to_opencv(opencv):
    opencv.shape_of_raw = lambda frame: np.append(frame, frame[0])
    assert first_shot(0).color == "bgr"


def test_csi_stands_for_the_jetsons_pipeline_and_gives_nv12(opencv):
    opencv.gives = "nv12"
    shot = first_shot("csi://1", size=(1920, 1080), fps=29.97)
    assert (shot.color, shot.size, opencv.opened[1]) == ("nv12", (64, 48), cv2.CAP_GSTREAMER)
    for part in ("nvarguscamerasrc sensor-id=1", "width=1920,height=1080,framerate=2997/100"):
        assert part in opencv.opened[0]


def test_bgrx_is_passed_whole_and_a_shape_that_contradicts_the_format_is_refused(opencv):
    opencv.gives = "bgra"
    shot = first_shot("a ! video/x-raw,format=BGRx ! appsink")
    assert (shot.color, shot.frame.shape, shot.frame.flags.c_contiguous) == ("bgra", (48, 64, 4), 1)
    with pytest.raises(InputError, match="names nv12 frames"):
        first_shot("a ! video/x-raw,format=NV12 ! appsink")


@pytest.mark.parametrize(
    ("middle", "color", "added"),
    [
        ("video/x-raw, format=(string)NV12", "nv12", None),
        ("video/x-raw,width=64,format=I420 ! queue ! video/x-raw,framerate=5/1", "i420", None),
        ('capsfilter caps="video/x-raw,format=GRAY8"', "gray", None),
        ("video/x-raw,format=NV12 ! videoconvert", "bgr", "BGR"),
        ("video/x-raw(memory:NVMM),format=NV12 ! nvvidconv", "bgra", "BGRx"),
        ("video/x-raw,format=NV21", "bgr", "BGR"),
        ("video/x-raw,format={NV12,GRAY8}", "bgr", "BGR"),
    ],
)
def test_a_pipelines_format_is_the_one_named_before_its_sink(middle, color, added):
    start = f'src password="a ! b" ! {middle}'
    conversion = f" ! videoconvert ! video/x-raw,format={added}" if added else ""
    wanted = f"{start}{conversion} ! appsink drop=1"
    assert with_known_color(f"{start} ! appsink drop=1") == (wanted, color)
