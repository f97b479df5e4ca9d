"""Writing `auto_pad` as the padding that it stands for, which the stems need.

Requires: nothing.
Ensures: no Conv or pooling with known shapes has `auto_pad`.
"""

from __future__ import annotations

from onnx import helper

from yolo_edge.artifact.onnx_nodes import attribute
from yolo_edge.graph.cutting import shapes_of
from yolo_edge.graph.graph import Graph


def write_explicit_padding(graph: Graph) -> None:
    shapes = shapes_of(graph)
    for node in graph.nodes:
        rule = attribute(node, "auto_pad", b"NOTSET")
        before, after = (shapes.get(name, ())[2:] for name in (*node.input[:1], *node.output[:1]))
        is_known = len(before) == len(after) == 2 and all(before + after)
        if rule == b"NOTSET" or node.op_type == "ConvTranspose" or not is_known:
            continue
        kernel = attribute(node, "kernel_shape", None) or graph.weights[node.input[1]].shape[2:]
        strides, dilations = (attribute(node, name, (1, 1)) for name in ("strides", "dilations"))
        totals = [
            max((outputs - 1) * stride + (size - 1) * dilation + 1 - inputs, 0)
            for inputs, outputs, size, stride, dilation in zip(
                before, after, kernel, strides, dilations
            )
        ]
        starts = [(total + (rule == b"SAME_LOWER")) // 2 for total in totals]
        pads = [*starts, *(total - start for total, start in zip(totals, starts))]
        kept = [entry for entry in node.attribute if entry.name not in ("auto_pad", "pads")]
        del node.attribute[:]
        node.attribute.extend([*kept, helper.make_attribute("pads", pads)])
