"""What TensorRT's builder refuses, after its parser has taken the graph.

The refusals of 8.5 were seen on a GPU. `INT8_IS_OFF` is quoted from that version's library.
"""

FORMAT_ASSERTION = (
    "[optimizer.cpp::filterQDQFormats::4421] Error Code 2: Internal Error "
    "(Assertion !n->candidateRequirements.empty() failed. All of the candidates were removed, "
    "which points to the node being incorrectly marked as an int8 node.)"
)
INT8_IS_OFF = (
    "Int8 precision has been set for a layer or layer output, but int8 is not configured in the "
    "builder"
)
# The only inputs that have built on a GPU.
INPUTS = (("float32", "LINEAR"), ("float16", "HWC8"), ("int8", "CHW32"))


def input_refusal(dtype, layouts, flags, version):
    if (dtype, *layouts) not in INPUTS:
        return f"(no builder has been seen to take a {dtype} input as {layouts})"
    if dtype == "float16" and version < (11, 0) and "FP16" not in flags:
        return "(an FP16 input needs the FP16 flag)"
    return None


def refusal(graph, flags, version):
    """The first error that the builder of `version`, a (major, minor) pair, would log."""
    dequantized = {node.output[0] for node in graph.node if node.op_type == "DequantizeLinear"}
    if dequantized and version < (11, 0) and "INT8" not in flags:
        return INT8_IS_OFF
    if version != (8, 5):
        return None
    if dequantized and "OBEY_PRECISION_CONSTRAINTS" in flags:  # even with no layer pinned
        return FORMAT_ASSERTION
    for gemm in (node for node in graph.node if node.op_type == "Gemm"):
        if dequantized.intersection(gemm.input):
            return f"Could not find any implementation for node {gemm.name}."
        if "FP16" in flags:
            return f"(no message: the real builder was still at work on {gemm.name} after 200 s)"
    return None
