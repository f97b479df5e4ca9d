"""Real message types from rosbags, with vision_msgs' fields as each distribution has them."""

import numpy as np
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

VISION = {
    "ObjectHypothesis": "string class_id;float64 score",
    "ObjectHypothesisWithPose": "ObjectHypothesis hypothesis;geometry_msgs/PoseWithCovariance pose",
    "BoundingBox2D": "geometry_msgs/Pose2D center;float64 size_x;float64 size_y",
    "Detection2D": "std_msgs/Header header;ObjectHypothesisWithPose[] results;BoundingBox2D bbox;"
    "string id",
    "Detection2DArray": "std_msgs/Header header;Detection2D[] detections",
}
HUMBLE = {
    "Point2D": "float64 x;float64 y",
    "Pose2D": "vision_msgs/Point2D position;float64 theta",
    "BoundingBox2D": "vision_msgs/Pose2D center;float64 size_x;float64 size_y",
}


def typestore(distribution="HUMBLE"):
    store = get_typestore(Stores[f"ROS2_{distribution}"])
    for name, fields in {**VISION, **(HUMBLE if distribution == "HUMBLE" else {})}.items():
        store.register(get_types_from_msg(fields.replace(";", "\n"), f"vision_msgs/msg/{name}"))
    return store


def over_the_wire(store, message):
    kind = message.__msgtype__
    return store.deserialize_cdr(bytes(store.serialize_cdr(message, kind)), kind)


def image_message(store, frame, encoding, padding=0):
    rows = np.pad(frame.reshape(len(frame), -1), [(0, 0), (0, padding)])
    stamp = store.types["builtin_interfaces/msg/Time"](7, 8)
    header = store.types["std_msgs/msg/Header"](stamp, "camera")
    fields = header, *frame.shape[:2], encoding, 0, rows.shape[1], rows.ravel()
    return over_the_wire(store, store.types["sensor_msgs/msg/Image"](*fields))
