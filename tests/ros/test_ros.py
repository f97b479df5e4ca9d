import array
import runpy
import sys
from types import SimpleNamespace
from unittest.mock import MagicMock

import cv2
import numpy as np
import pytest

from benchmarks.gpu_check.cases import DEMO_EXPORT
from tests.paths import ROOT
from tests.ros.messages import image_message, over_the_wire, typestore
from yolo_edge import Detector, FrameError, SetupError
from yolo_edge.media.scenes import make_scene
from yolo_edge.ros import frame_from_image, to_detection_array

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


def test_the_example_node_over_a_stand_in_for_rclpy(monkeypatch):
    rclpy, node = MagicMock(), MagicMock()
    rclpy.ExternalShutdownException, rclpy.SetParametersResult = RuntimeError, dict
    for name in ("rclpy", "rclpy.executors", "rclpy.qos", "rcl_interfaces.msg"):
        monkeypatch.setitem(sys.modules, name, rclpy)
    for package in ("sensor_msgs", "geometry_msgs", "vision_msgs"):
        kinds = {k.split("/")[2]: v for k, v in STORE.types.items() if k.startswith(package)}
        monkeypatch.setitem(sys.modules, f"{package}.msg", SimpleNamespace(**kinds))

    def spin(_):
        on_image = node.create_subscription.call_args.args[2]
        (on_parameters,) = node.add_on_set_parameters_callback.call_args.args
        on_image(image_message(STORE, FRAME, "bgr8"))
        on_image(image_message(STORE, FRAME, "32FC1"))
        assert not on_parameters([SimpleNamespace(name="conf", value=7.0)])["successful"]
        assert on_parameters([SimpleNamespace(name="max_detections", value=1)])["successful"]
        on_image(image_message(STORE, FRAME, "bgr8"))
        raise KeyboardInterrupt

    rclpy.create_node.return_value, rclpy.spin = node, spin
    node.declare_parameter = lambda name, usual: SimpleNamespace(
        value=str(DEMO_EXPORT) if name == "model" else usual
    )
    runpy.run_path(str(ROOT / "examples/yolo_edge_ros/yolo_edge_ros/node.py"))["main"]()
    published = node.create_publisher().publish.call_args_list
    assert [len(call.args[0].detections) for call in published] == [3, 1]
    assert "32FC1" in node.get_logger().error.call_args.args[0]
