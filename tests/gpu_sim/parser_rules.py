"""What TensorRT's ONNX parser requires of each operator, as checks of a graph.

Read from onnx-tensorrt's importers at 8.5-GA, 8.6-GA, 10.1-GA and 10.2; most messages are theirs.
Later versions are held to 10.2's rules, although some have been relaxed. An operator whose importer
nobody has read is refused, so that a lowering cannot start to emit one unnoticed.
"""

from collections import Counter

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from yolo_edge.artifact.onnx_nodes import attribute

INT32, INT64, UINT8, BOOL = "INT32", "INT64", "UINT8", "BOOL"
SUPPORTED_TYPES = ("FLOAT", "FLOAT16", "DOUBLE", "INT8", UINT8, INT32, INT64, BOOL)
MOST_DIMENSIONS = 8
RULES = {}


class Node:
    """A node with what the parser knows when it gets there. Inputs go by their position."""

    def __init__(self, proto, constants, tensors, version):
        self.proto, self.version, self.count = proto, version, len(proto.input)
        self._constants, self._tensors = constants, tensors

    def get(self, name, default=None):
        return attribute(self.proto, name, default)

    def has(self, index):
        return index < self.count and bool(self.proto.input[index])

    def constant(self, index):
        """None for an input that is computed or absent."""
        return self._constants.get(self.proto.input[index]) if self.has(index) else None

    def shape(self, index=0):
        return self._tensors[self.proto.input[index]][1]

    def rank(self, index=0):
        return len(self.shape(index))

    def type(self, index=0):
        name = self._tensors[self.proto.input[index]][0]
        return INT32 if name == INT64 and self.version < (10, 0) else name


def refusals(model, version):
    """Each broken requirement of the parser of `version`, a (major, minor) pair."""
    if version < (9, 0) and model.opset_import[0].version > 17:
        return ["the opset is above 17"]
    constants = {t.name: numpy_helper.to_array(t) for t in model.graph.initializer}
    tensors = _types_and_shapes(model)
    found = [
        f"Repeated layer name: {name}"
        for name, count in Counter(node.name for node in model.graph.node).items()
        if count > 1
    ]
    # The parser names a constant's layer after it, and renames whichever layer comes second.
    found += [f"{n.name} would be renamed" for n in model.graph.node if n.name in constants]
    for name, (kind, shape) in tensors.items():
        if kind not in SUPPORTED_TYPES:
            found.append(f"{name}: Found unsupported datatype ({kind})")
        if len(shape) > MOST_DIMENSIONS:
            found.append(f"{name}: The rank of the input tensor exceeds the maximum supported")
    for index, proto in enumerate(model.graph.node):
        rules = RULES.get(proto.op_type, [_unread]) if not proto.domain else [_unread]
        node = Node(proto, constants, tensors, version)
        if missing := [name for name in proto.input if name and name not in tensors]:
            return [*found, f"In node {index}: Node input was not registered: {missing}"]
        for holds, message in (outcome for check in rules for outcome in check(node)):
            if not holds:
                found.append(f"In node {index} ({proto.op_type} {proto.name}): {message}")
                break
    return found


def _types_and_shapes(model):
    """Inferred with the large weights declared as inputs, which saves copying them."""
    source, name_of = model.graph, TensorProto.DataType.Name
    small = [t for t in source.initializer if np.prod(t.dims) < 1024]
    large = [
        helper.make_tensor_value_info(t.name, t.data_type, t.dims)
        for t in source.initializer
        if np.prod(t.dims) >= 1024
    ]
    graph = helper.make_graph(source.node, "g", [*source.input, *large], source.output, small)
    skeleton = helper.make_model(graph, opset_imports=model.opset_import)
    graph = onnx.shape_inference.infer_shapes(skeleton).graph
    tensors = {t.name: (name_of(t.data_type), tuple(t.dims)) for t in small}
    for value in (*graph.input, *graph.value_info, *graph.output):
        kind = value.type.tensor_type
        tensors[value.name] = name_of(kind.elem_type), tuple(d.dim_value for d in kind.shape.dim)
    return tensors


def rule(*operators):
    """Register a generator of (whether it holds, the parser's message) pairs."""

    def register(check):
        for operator in operators:
            RULES.setdefault(operator, []).append(check)
        return check

    return register


def _unread(node):
    yield False, "no rules are written for this operator: read its importers, and add them"


def _refuse_types(operators, *types):
    @rule(*operators.split())
    def check(node):
        yield node.type() not in types, f"Found invalid input type of {node.type()}"


_refuse_types("Identity Reshape Transpose Flatten Squeeze Unsqueeze GlobalAveragePool")
_refuse_types("Clip Concat Expand Gather Pad Slice Split QuantizeLinear DequantizeLinear", UINT8)
_refuse_types("Exp LeakyRelu Relu Sigmoid Tanh", INT32, BOOL, UINT8)
_refuse_types("Gemm MatMul PRelu", INT32, INT64)
_refuse_types("Resize ReduceMax ReduceMean ReduceSum", BOOL, UINT8)


@rule("Add", "Div", "Mul", "Sub")
def _elementwise(node):
    message = "Elementwise layer does not support the given inputs and operator."
    yield BOOL not in (node.type(0), node.type(1)), message


@rule("Concat", "Flatten", "Gather", "Softmax", "Split", "QuantizeLinear", "DequantizeLinear")
def _axis(node):
    yield (
        -node.rank() <= node.get("axis", 0) <= node.rank(),
        "Axis must be in the range [0, nbDims].",
    )


@rule("Conv")
def _convolution(node):
    weights, kernel = node.shape(1), node.get("kernel_shape")
    if node.constant(1) is None or (node.has(2) and node.constant(2) is None):
        # Here the kernel's size comes from the attribute alone.
        message = "The input tensor shape misaligns with the input kernel shape."
        yield kernel == list(weights[2:]) and node.rank() == len(weights), message
        message = "The attribute group and the kernel shape misalign with the channel size"
    else:
        message = "The number of spatial dimensions and the kernel shape doesn't match up"
        yield node.rank() == len(weights), message
        if node.count == 3:
            yield node.has(2), "The bias tensor is required to be an initializer"
            yield node.rank(2) <= 1, "The bias tensor is required to be 1D."
            message = "The shape of the bias tensor misaligns with the weight tensor."
            yield np.prod(node.shape(2)) == weights[0], message
        message = "The size of spatial dimension and the size of kernel shape are not equal"
        yield kernel in (None, list(weights[2:])), message
        message = "Kernel weight dimension failed to broadcast to input."
    yield weights[1] * node.get("group", 1) == node.shape()[1], message


@rule("Conv", "MaxPool", "AveragePool")
def _padding(node):
    automatic = node.get("auto_pad", b"").startswith(b"SAME")
    yield not (automatic and node.get("pads")), "The attribute pads should not be specified."


@rule("MaxPool", "AveragePool")
def _pooling(node):
    yield len(node.proto.output) == 1, "TensorRT does not support the indices output in MaxPool!"
    sides = len(node.get("kernel_shape", ()))
    message = "The attribute kernel_shape misaligns with the shape of the input tensor."
    yield sides in (2, 3) or (sides, node.rank()) == (1, 3), message
    message = "This version of TensorRT does not support dilations other than 1."
    yield set(node.get("dilations", [1])) == {1}, message


@rule("Gemm")
def _gemm(node):
    yield node.rank(0) == node.rank(1) == 2, "GEMM must have 2D inputs!"


@rule("QuantizeLinear", "DequantizeLinear")
def _quantization(node):
    if node.version < (10, 0):
        yield node.count == 3, "This version of TensorRT requires 3 inputs"
        yield node.type(1) == "FLOAT", "the scales would be read as FP32"
    scales, zeros = node.constant(1), node.constant(2)
    if scales is not None:
        yield scales.size > 0, "Cannot have scale with no coefficients."
        yield (scales > 0).all(), "Scale coefficients must all be positive"
    size = np.prod(node.shape(1))
    if node.has(2):
        yield node.type(2) == "INT8", f"Found invalid input type of {node.type(2)}"
        yield zeros is None or not zeros.any(), "only supports symmetric quantization"
        yield np.prod(node.shape(2)) == size, "The scale and zero-point must have the same size"
    if size != 1:
        # With no axis the parser takes the first, where ONNX takes the second.
        message = "The number of scales is not equal to the number of output channels."
        yield node.shape()[node.get("axis", 0)] == size, message


@rule("Pad")
def _pad(node):
    value, pads = node.constant(2), node.constant(1)
    yield value is None or value.size == 1, "The input constant_value is required to be a scalar."
    has_axes = node.has(3) and (node.version < (10, 0) or node.constant(3) is None)
    yield not has_axes, "TensorRT does not support dynamic axes for pad!"
    yield pads is None or (pads >= 0).all(), "Failed to convert padding!"
    yield (
        node.get("mode", b"constant") in (b"constant", b"reflect", b"edge"),
        "Unsupported pad mode",
    )


@rule("Slice")
def _slice(node):
    given = all(node.has(index) for index in range(node.count))
    yield 3 <= node.count <= 5 and given, "Post-opset 10 Slice operator requires 3 - 5 inputs."
    axes, rank = node.constant(3) if node.has(3) else np.arange(node.rank()), node.rank()
    yield axes is not None, "This version of TensorRT does not support dynamic axes."
    for index, name in ((1, "starts"), (2, "ends")):
        message = f"The shape of input {name} misaligns with the shape of input axes."
        yield node.shape(index) == axes.shape, message
    yield ((-rank <= axes) & (axes < rank)).all(), "The range of axis must be in [-r, r-1]"
    yield len(set(axes % rank)) == len(axes), "No duplicated axes are allowed."


@rule("Squeeze", "Unsqueeze", "ReduceMax", "ReduceMean", "ReduceSum")
def _constant_axes(node):
    yield not node.has(1) or node.constant(1) is not None, "axes input must be an initializer!"


@rule("Split")
def _split(node):
    sizes, outputs = node.constant(1), len(node.proto.output)
    message = "The shape of the split attribute misaligns with the number of outputs."
    yield sizes is None or len(sizes) == outputs, message
    message = "Either 'split' should be provided as an input or 'num_outputs'"
    yield not (node.has(1) and node.get("num_outputs")), message


@rule("Cast")
def _cast(node):
    ends = {node.type(), TensorProto.DataType.Name(node.get("to"))}
    yield ends <= set(SUPPORTED_TYPES), "Unsupported data type for the Cast operator!"
    if UINT8 in ends and node.version < (8, 6):
        yield ends - {UINT8} in ({"FLOAT"}, {"FLOAT16"}), "UINT8 casts only to and from floats"


@rule("BatchNormalization")
def _batch_norm(node):
    for index, name in enumerate(("scale", "bias", "mean", "var"), 1):
        yield node.rank(index) == 1, f"The shape of the {name} input must be (C, )"
    yield not node.get("training_mode"), "does not support training_mode == 1"


@rule("Expand")
def _expand(node):
    yield node.rank(1) == 1, "The shape tensor is required to be 1D."


@rule("Resize")
def _resize(node):
    mode, scales = node.get("mode", b"nearest").decode(), node.constant(2)
    yield mode in ("nearest", "linear", "cubic"), "Invalid Resize mode"
    known = (b"half_pixel", b"pytorch_half_pixel", b"asymmetric", b"align_corners")
    message = "Unsupported coordinate transformation mode"
    yield node.get("coordinate_transformation_mode", known[0]) in known, message
    if scales is not None and not node.has(3):
        yield scales.shape == (node.rank(),), "input scales must align with the input rank."
        resized = {"linear": 3, "cubic": 2}.get(mode, len(scales))
        message = f"only supports {mode} resizing on the outermost {resized} dimensions."
        yield (scales[:-resized] == 1).all(), message
