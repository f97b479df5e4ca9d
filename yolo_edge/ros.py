"""Between ROS 2's messages and a `Detector`, with no cv_bridge."""

from __future__ import annotations

import array
import importlib
from typing import Any, Callable, Mapping

import numpy as np

from yolo_edge.errors import FrameError, SetupError
from yolo_edge.runtime.detections import Detections
from yolo_edge.runtime.frames import COLOR_ORDERS, Frame, check_size

ENCODINGS = {
    "bgr8": "bgr",
    "rgb8": "rgb",
    "bgra8": "bgra",
    "rgba8": "rgba",
    "mono8": "gray",
    "yuv422": "uyvy",
    "uyvy": "uyvy",
    "yuv422_yuy2": "yuyv",
    "yuyv": "yuyv",
    "nv12": "nv12",
    "i420": "i420",
}


def frame_from_image(image: Any) -> tuple[Frame, str]:
    """A `sensor_msgs/Image` as a frame and its colour order. It seldom needs a copy."""
    if image.encoding not in ENCODINGS:
        raise FrameError(
            f"The image's encoding is {image.encoding!r}. Set the camera to one of "
            f"{', '.join(ENCODINGS)}."
        )
    color, data = ENCODINGS[image.encoding], np.frombuffer(image.data, np.uint8)
    order, height, width, step = COLOR_ORDERS[color], image.height, image.width, image.step
    check_size(height, width, order)
    shape = order.frame_shape(height, width)
    if step < width * order.channels or len(data) < shape[0] * step:
        raise FrameError(
            f"The image's {len(data)} bytes, with a step of {step}, do not hold {width}x{height} "
            f"pixels of {image.encoding}. Check the node that publishes it."
        )
    rows = data[: shape[0] * step].reshape(shape[0], step)
    if order.planes == 2 and step > width:  # each half of a row of colour has half the padding
        if step % 2:
            raise FrameError(f"The step of an i420 image must be even, not {step}.")
        colours = rows[height:].reshape(height, -1)[:, : width // 2].reshape(-1, width)
        return np.concatenate([rows[:height, :width], colours]), color
    return rows[:, : width * order.channels].reshape(shape), color


def to_image(picture: Frame, header: Any, types: Mapping[str, Any] | None = None) -> Any:
    """A BGR picture, such as `draw` gives, as a `sensor_msgs/Image`."""
    height, width = picture.shape[:2]
    # rclpy would check any other sequence a byte at a time.
    data = array.array("B", picture.tobytes()) if types is None else picture.ravel()
    kind = (_installed if types is None else types.__getitem__)("sensor_msgs/msg/Image")
    layout = {"height": height, "width": width, "step": 3 * width, "is_bigendian": 0}
    return kind(header=header, encoding="bgr8", data=data, **layout)


def to_detection_array(
    found: Detections, header: Any, types: Mapping[str, Any] | None = None
) -> Any:
    """A `vision_msgs/Detection2DArray`, for Galactic and later. `class_id` is the class's name.

    Args:
        header: the image's.
        types: message classes by name, such as a rosbags typestore's `types`. By default, ROS's.
    """
    kind: Callable[[str], Any] = _installed if types is None else types.get

    def make(name: str, **fields: Any) -> Any:
        return kind(name.replace("/", "/msg/"))(**fields)

    def centre(x: float, y: float) -> Any:
        if kind("vision_msgs/msg/Point2D") is None:  # before Humble
            return make("geometry_msgs/Pose2D", x=x, y=y, theta=0.0)
        return make("vision_msgs/Pose2D", position=make("vision_msgs/Point2D", x=x, y=y), theta=0.0)

    detections = []
    for (left, top, right, bottom), score, _, name in found:
        place = make(
            "geometry_msgs/Pose",
            position=make("geometry_msgs/Point", x=0.0, y=0.0, z=0.0),
            orientation=make("geometry_msgs/Quaternion", x=0.0, y=0.0, z=0.0, w=1.0),
        )
        result = make(
            "vision_msgs/ObjectHypothesisWithPose",
            hypothesis=make("vision_msgs/ObjectHypothesis", class_id=name, score=score),
            pose=make("geometry_msgs/PoseWithCovariance", pose=place, covariance=np.zeros(36)),
        )
        middle = centre((left + right) / 2, (top + bottom) / 2)
        size = {"size_x": right - left, "size_y": bottom - top}
        box = make("vision_msgs/BoundingBox2D", center=middle, **size)
        fields = {"header": header, "results": [result], "bbox": box, "id": ""}
        detections.append(make("vision_msgs/Detection2D", **fields))
    return make("vision_msgs/Detection2DArray", header=header, detections=detections)


def _installed(name: str) -> Any:
    package, _, kind = name.split("/")
    try:
        return getattr(importlib.import_module(f"{package}.msg"), kind, None)
    except ImportError as error:
        raise SetupError(
            f"{package} cannot be imported. Source ROS 2's setup.bash, and run: "
            "sudo apt install ros-$ROS_DISTRO-vision-msgs"
        ) from error
