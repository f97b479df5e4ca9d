"""Subscribes to `image`, and publishes `detections` for the newest one."""

from __future__ import annotations

from contextlib import suppress
from typing import Any, Callable

import rclpy
from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.executors import ExternalShutdownException
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import Image
from vision_msgs.msg import Detection2DArray

from yolo_edge import Detector, InputError, YoloEdgeError
from yolo_edge.media import draw
from yolo_edge.ros import frame_from_image, to_detection_array, to_image

MODELS_OWN = -1.0  # as `conf`; a ROS parameter cannot be None
SETTINGS = {"conf": MODELS_OWN, "iou": 0.4, "max_detections": 100}  # may change while it runs
FIXED = {"model": "", "device": 0, "reliability": "auto"}
POLICIES = {"reliable": ReliabilityPolicy.RELIABLE, "best_effort": ReliabilityPolicy.BEST_EFFORT}


def setting(name: str, value: Any) -> Any:
    return None if (name, value) == ("conf", MODELS_OWN) else value


def serve(node: Any, detector: Detector, reliability: str) -> None:
    publisher = node.create_publisher(Detection2DArray, "detections", 10)
    pictures = node.create_publisher(Image, "picture", 1)

    def on_image(image: Any) -> None:
        try:
            frame, color = frame_from_image(image)
            found = detector(frame, color)
        except YoloEdgeError as error:
            node.get_logger().error(str(error), throttle_duration_sec=5)
            return
        publisher.publish(to_detection_array(found, image.header))
        if pictures.get_subscription_count():
            pictures.publish(to_image(draw(frame, found, color), image.header))

    def on_parameters(parameters: list[Any]) -> Any:
        before = {name: getattr(detector, name) for name in SETTINGS}
        try:
            for parameter in parameters:
                if parameter.name in SETTINGS:
                    setattr(detector, parameter.name, setting(parameter.name, parameter.value))
        except InputError as error:
            for name, value in before.items():  # ROS refuses the whole request
                setattr(detector, name, value)
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)

    node.add_on_set_parameters_callback(on_parameters)
    subscribe(node, on_image, reliability)


def subscribe(node: Any, on_image: Callable[[Any], None], reliability: str) -> None:
    """Best effort may lose large images, and a reliable reader hears no best-effort camera."""

    def listen(policy: Any) -> Any:
        newest = QoSProfile(depth=1, reliability=policy)  # a queue would only add lag
        return node.create_subscription(Image, "image", on_image, newest)

    policy = POLICIES.get(reliability, ReliabilityPolicy.BEST_EFFORT)
    subscription = listen(policy)

    def follow_the_publishers() -> None:
        nonlocal policy, subscription
        publishers = node.get_publishers_info_by_topic(subscription.topic_name)
        offered = {publisher.qos_profile.reliability for publisher in publishers}
        wanted = POLICIES["reliable" if offered == {ReliabilityPolicy.RELIABLE} else "best_effort"]
        if wanted != policy:
            node.destroy_subscription(subscription)
            policy, subscription = wanted, listen(wanted)

    if reliability == "auto":
        node.create_timer(1.0, follow_the_publishers)


def declare(node: Any, name: str, default: object) -> Any:
    # With a fixed type, ROS would refuse `conf:=1` for being a whole number.
    rules = ParameterDescriptor(read_only=name in FIXED, dynamic_typing=name in SETTINGS)
    return setting(name, node.declare_parameter(name, default, rules).value)


def main() -> None:
    rclpy.init()
    node = rclpy.create_node("yolo_edge")
    options = {name: declare(node, name, value) for name, value in {**FIXED, **SETTINGS}.items()}
    try:
        if (reliability := options.pop("reliability")) not in ("auto", *POLICIES):
            raise InputError(
                f"reliability is {reliability!r}; it must be auto, reliable or best_effort."
            )
        with Detector(**options) as detector:
            serve(node, detector, reliability)
            with suppress(KeyboardInterrupt, ExternalShutdownException):
                rclpy.spin(node)
    except YoloEdgeError as error:
        raise SystemExit(f"Error: {error}") from None
    finally:
        node.destroy_node()
        rclpy.try_shutdown()
