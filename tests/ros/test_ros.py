import array

import cv2
import numpy as np
import pytest

from benchmarks.gpu_check.cases import DEMO_EXPORT
from tests.helpers import as_yuv
from tests.ros.messages import image_message, over_the_wire, typestore
from yolo_edge import Detector, FrameError, SetupError
from yolo_edge.media.scenes import make_scene
from yolo_edge.ros import frame_from_image, to_detection_array, to_image

FRAME = make_scene(228, 400, 300).frame
STORE = typestore()


@pytest.fixture(scope="module")
def detector():
    with Detector(DEMO_EXPORT) as opened:
        yield opened


@pytest.mark.parametrize(
    ("encoding", "conversion"),
    [("rgb8", "RGB"), ("bgra8", "BGRA"), ("yuv422", "YUV_UYVY"), ("yuv422_yuy2", "YUV_YUYV")],
)
def test_encodings_with_padded_rows(detector, encoding, conversion):
    pixels = cv2.cvtColor(FRAME, getattr(cv2, f"COLOR_BGR2{conversion}"))
    image, wanted = image_message(STORE, pixels, encoding, padding=7), detector(FRAME)
    frame, color = frame_from_image(image)
    assert np.shares_memory(frame, image.data)
    np.testing.assert_allclose(detector(frame, color).scores, wanted.scores, atol=0.03)
    image.data = array.array("B", bytes(image.data))  # as rclpy has it
    np.testing.assert_array_equal(frame_from_image(image)[0], pixels)


@pytest.mark.parametrize("color", ["nv12", "i420"])
@pytest.mark.parametrize("padding", [0, 16])
def test_planar_encodings_give_the_pictures_own_height(color, padding):
    pixels, planes = as_yuv(FRAME, color)[0], 1 + (color == "i420")
    image = image_message(STORE, pixels[:300], color, padding=padding)
    colours = np.pad(pixels[300:].reshape(150 * planes, -1), [(0, 0), (0, padding // planes)])
    with pytest.raises(FrameError, match="do not hold 400x300"):
        frame_from_image(image)
    image.data = np.append(image.data, colours)
    assert frame_from_image(image)[1] == color
    np.testing.assert_array_equal(frame_from_image(image)[0], pixels)


def test_a_picture_serialises():
    sent = to_image(FRAME, image_message(STORE, FRAME, "bgr8").header, STORE.types)
    np.testing.assert_array_equal(frame_from_image(over_the_wire(STORE, sent))[0], FRAME)


@pytest.mark.parametrize(("field", "value"), [("encoding", "16UC1"), ("step", 9), ("height", 301)])
def test_an_image_that_is_not_as_it_says(field, value):
    image = image_message(STORE, FRAME, "bgr8")
    setattr(image, field, value)
    with pytest.raises(FrameError, match=str(value)):
        frame_from_image(image)


@pytest.mark.parametrize("distribution", ["GALACTIC", "HUMBLE"])
def test_detections_serialise(detector, distribution):
    store, found = typestore(distribution), detector(FRAME)
    header = image_message(store, FRAME, "bgr8").header
    sent = to_detection_array(found, header, store.types)
    assert type(sent.detections[0].bbox.size_x) is float  # rclpy refuses numpy's
    received = over_the_wire(store, sent)
    assert len(received.detections) == 3
    for detection, (box, score, _, name) in zip(received.detections, found):
        centre, guess = detection.bbox.center, detection.results[0].hypothesis
        centre = centre.position if distribution == "HUMBLE" else centre
        assert (guess.class_id, guess.score, detection.header) == (name, score, header)
        assert centre.x - detection.bbox.size_x / 2 == pytest.approx(box[0])
        assert centre.y + detection.bbox.size_y / 2 == pytest.approx(box[3])
    assert over_the_wire(store, to_detection_array(found[:0], header, store.types)).detections == []


def test_without_ros_the_fix_is_named(detector):
    with pytest.raises(SetupError, match=r"setup\.bash"):
        to_detection_array(detector(FRAME), None)
