"""Subscribes to `image`, and publishes `detections` for the newest one."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import rclpy
from rcl_interfaces.msg import SetParametersResult
from rclpy.executors import ExternalShutdownException
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import Image
from vision_msgs.msg import Detection2DArray

from yolo_edge import Detector, InputError, YoloEdgeError
from yolo_edge.ros import frame_from_image, to_detection_array

MODELS_OWN = -1.0  # as `conf`; a ROS parameter cannot be None
SETTINGS = {"conf": MODELS_OWN, "iou": 0.4, "max_detections": 100}  # may change while it runs


def setting(name: str, value: Any) -> Any:
    return None if (name, value) == ("conf", MODELS_OWN) else value


def serve(node: Any, detector: Detector) -> None:
    publisher = node.create_publisher(Detection2DArray, "detections", 10)

    def on_image(image: Any) -> None:
        try:
            found = detector(*frame_from_image(image))
        except YoloEdgeError as error:
            node.get_logger().error(str(error), throttle_duration_sec=5)
        else:
            publisher.publish(to_detection_array(found, image.header))

    def on_parameters(parameters: list[Any]) -> Any:
        try:
            for parameter in parameters:
                if parameter.name in SETTINGS:
                    setattr(detector, parameter.name, setting(parameter.name, parameter.value))
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)

    node.add_on_set_parameters_callback(on_parameters)
    # A reliable subscriber hears nothing from a best-effort camera, and a queue only adds lag.
    newest = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
    node.create_subscription(Image, "image", on_image, newest)


def main() -> None:
    rclpy.init()
    node = rclpy.create_node("yolo_edge")
    defaults = {"model": "", "device": 0, **SETTINGS}
    options = {
        name: setting(name, node.declare_parameter(name, value).value)
        for name, value in defaults.items()
    }
    try:
        with Detector(**options) as detector:
            serve(node, detector)
            with suppress(KeyboardInterrupt, ExternalShutdownException):
                rclpy.spin(node)
    except YoloEdgeError as error:
        raise SystemExit(f"Error: {error}") from None
    finally:
        node.destroy_node()
        rclpy.try_shutdown()
