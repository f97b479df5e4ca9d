"""Each of the parser's rules can fail."""

import numpy as np
import pytest
from onnx import helper, numpy_helper

from tests.gpu_sim.parser_rules import refusals
from yolo_edge.graph.graph import describe

X = np.ones((1, 2, 4, 4), np.float32)
KERNELS, ONE, ZERO = np.ones((3, 2, 1, 1), np.float32), np.float32(1), np.int8(0)


class Computed:
    """An input whose values the parser does not know."""

    def __init__(self, values):
        self.values = values


def model_of(operator, inputs, outputs=("y",), name="node", **attributes):
    """The first input is the graph's own, and the others are constants unless `Computed`."""
    inputs = [Computed(inputs[0]), *inputs[1:]]
    named = {f"x{index}": value for index, value in enumerate(inputs) if value is not None}
    names = ["" if value is None else f"x{index}" for index, value in enumerate(inputs)]
    graph = helper.make_graph(
        [helper.make_node(operator, names, outputs, name, **attributes)],
        "graph",
        [describe(k, np.asarray(v.values)) for k, v in named.items() if isinstance(v, Computed)],
        [],
        [
            numpy_helper.from_array(np.asarray(v), k)
            for k, v in named.items()
            if not isinstance(v, Computed)
        ],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])


BROKEN = [
    ("Conv", [X, Computed(KERNELS)], {}, "misaligns with the input kernel shape"),
    ("Conv", [X, KERNELS, Computed(np.ones(3, "f"))], {}, "misaligns with the input kernel shape"),
    ("Conv", [X, Computed(KERNELS)], {"kernel_shape": [1, 1], "group": 2}, "attribute group"),
    ("Conv", [X, KERNELS[..., 0]], {}, "number of spatial dimensions"),
    ("Conv", [X, KERNELS, None], {}, "required to be an initializer"),
    ("Conv", [X, KERNELS, np.ones((1, 3), "f")], {}, "required to be 1D"),
    ("Conv", [X, KERNELS, ONE], {}, "bias tensor misaligns"),
    ("Conv", [X, KERNELS], {"kernel_shape": [3, 3]}, "are not equal"),
    ("Conv", [X, KERNELS], {"group": 2}, "failed to broadcast"),
    ("Conv", [X, KERNELS], {"auto_pad": "SAME_UPPER", "pads": [0] * 4}, "should not be specified"),
    ("MaxPool", [X], {"kernel_shape": [2, 2], "outputs": ["y", "i"]}, "indices output"),
    ("MaxPool", [X], {"kernel_shape": [2]}, "kernel_shape misaligns"),
    ("MaxPool", [X], {"kernel_shape": [2, 2], "dilations": [2, 2]}, "dilations"),
    ("Gemm", [X, np.ones((4, 4), "f")], {}, "2D inputs"),
    ("QuantizeLinear", [X, np.ones(0, "f"), ZERO], {}, "no coefficients"),
    ("QuantizeLinear", [X, np.float32(0), ZERO], {}, "must all be positive"),
    ("QuantizeLinear", [X, ONE, np.uint8(0)], {}, "UINT8"),
    ("QuantizeLinear", [X, ONE, np.int8(1)], {}, "symmetric"),
    ("QuantizeLinear", [X, np.ones(2, "f"), ZERO], {}, "same size"),
    ("QuantizeLinear", [X, np.ones(2, "f"), np.zeros(2, np.int8)], {}, "number of scales"),
    ("DequantizeLinear", [X.astype(np.int32), ONE, np.int32(0)], {}, "INT32"),
    ("Pad", [X, [0] * 8, np.ones(2, "f")], {}, "scalar"),
    ("Pad", [X, [0, 0], None, Computed([1])], {}, "dynamic axes"),
    ("Pad", [X, [0] * 7 + [-1]], {}, "convert padding"),
    ("Pad", [X, [0] * 8], {"mode": "wrap"}, "pad mode"),
    ("Slice", [X, [0], [1], None, [1]], {}, "3 - 5 inputs"),
    ("Slice", [X, [0], [1], Computed([0])], {}, "dynamic axes"),
    ("Slice", [X, [0], [1]], {}, "starts misaligns"),
    ("Slice", [X, [0], [1], [4]], {}, "range of axis"),
    ("Slice", [X, [0, 0], [1, 1], [3, -1]], {}, "duplicated"),
    ("Squeeze", [X, Computed([0])], {}, "initializer"),
    ("Split", [X, [1, 1]], {"axis": 1}, "number of outputs"),
    ("Split", [X, [1]], {"num_outputs": 1}, "Either"),
    ("Softmax", [X], {"axis": 5}, "Axis must be"),
    ("Relu", [X.astype(np.int32)], {}, "INT32"),
    ("Gather", [X.astype(np.uint8), [0]], {}, "UINT8"),
    ("Add", [X > 0, X > 0], {}, "Elementwise"),
    ("Cast", [X], {"to": 5}, "Unsupported data type"),
    ("BatchNormalization", [X, *[ONE] * 4], {}, "(C, )"),
    ("BatchNormalization", [X, *[np.ones(2, "f")] * 4], {"training_mode": 1}, "training_mode"),
    ("Expand", [X, 1], {}, "1D"),
    ("Resize", [X, None, np.ones(4, "f")], {"mode": "area"}, "Invalid Resize mode"),
    ("Resize", [X], {"coordinate_transformation_mode": "tf_crop_and_resize"}, "transformation"),
    ("Resize", [X, None, np.ones(2, "f")], {}, "input rank"),
    ("Resize", [X, None, np.full(4, 2, "f")], {"mode": "linear"}, "outermost 3"),
    ("Identity", [np.ones([1] * 9, "f")], {}, "rank"),
    ("Mul", [X, ONE], {"name": "x1"}, "renamed"),
    ("Mish", [X], {}, "no rules are written"),
]


@pytest.mark.parametrize("version", [(8, 5), (8, 6), (10, 3)], ids=str)
@pytest.mark.parametrize(("operator", "inputs", "attributes", "message"), BROKEN)
def test_every_version_refuses(operator, inputs, attributes, message, version):
    assert message in "; ".join(refusals(model_of(operator, inputs, **attributes), version))


@pytest.mark.parametrize(
    ("operator", "inputs", "attributes", "first_to_take_it"),
    [
        ("Conv", [X, KERNELS], {}, (8, 5)),
        ("Conv", [X, Computed(KERNELS)], {"kernel_shape": [1, 1]}, (8, 5)),
        ("Cast", [X.astype(np.uint8)], {"to": 6}, (8, 6)),
        ("QuantizeLinear", [X, ONE], {}, (10, 3)),
        ("QuantizeLinear", [X, np.float16(1), ZERO], {}, (10, 3)),
        ("Pad", [X, [0, 0], None, [1]], {}, (10, 3)),
    ],
)
def test_versions_differ(operator, inputs, attributes, first_to_take_it):
    for version in ((8, 5), (8, 6), (10, 3)):
        refused = refusals(model_of(operator, inputs, **attributes), version)
        assert bool(refused) == (version < first_to_take_it)
