"""What the code that writes ONNX nodes shares with the code that reads them."""

from __future__ import annotations

from typing import Any

from onnx import NodeProto, helper

TO_NCHW, TO_NHWC = [0, 3, 1, 2], [0, 2, 3, 1]


def attribute(node: NodeProto, name: str, default: Any) -> Any:
    return next((helper.get_attribute_value(a) for a in node.attribute if a.name == name), default)


def has_plain_window(node: NodeProto) -> bool:
    """Whether a convolution or a pool reads neighbouring positions, and states its padding."""
    is_dilated = set(attribute(node, "dilations", [1])) != {1}
    return not is_dilated and attribute(node, "auto_pad", b"NOTSET") == b"NOTSET"


def is_halving_pool(node: NodeProto) -> bool:
    if node.op_type != "MaxPool" or attribute(node, "ceil_mode", 0) or not has_plain_window(node):
        return False
    usual = {"kernel_shape": [1], "strides": [1], "pads": [0]}
    found = [set(attribute(node, name, default)) for name, default in usual.items()]
    return found == [{2}, {2}, {0}]
