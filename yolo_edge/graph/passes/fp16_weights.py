"""Storing a layer's weights in FP16, with a Cast that leaves its arithmetic in FP32.

Requires: no later pass that needs the layer, since `layers_of` no longer finds it.
Ensures: the layer's weights take half the space.
"""

from __future__ import annotations

import numpy as np
from onnx import TensorProto

from yolo_edge.graph.graph import operation
from yolo_edge.graph.layers import Layer


def store_weight_as_half(layer: Layer) -> None:
    graph, name = layer.graph, f"{layer.name}.weight"
    layer.weight = layer.weight.astype(np.float16)
    graph.insert_before(layer.node, operation("Cast", [name], f"{name}.fp32", to=TensorProto.FLOAT))
    layer.node.input[1] = f"{name}.fp32"
