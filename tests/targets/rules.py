"""What each backend needs of a graph, some of which its own parser does not enforce."""

from collections import Counter

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper


def operators_run(path):
    """What is left once onnxruntime has fused the graph."""
    options, fused = onnxruntime.SessionOptions(), path.with_name("fused.onnx")
    options.optimized_model_filepath, options.log_severity_level = str(fused), 3
    onnxruntime.InferenceSession(str(path), options)
    return Counter(node.op_type for node in onnx.load(fused).graph.node)


def quantized_activations(path, version):
    """Assert TensorRT's rules for Q/DQ, and count the activations that it quantizes."""
    model = onnx.load(path)
    onnx.checker.check_model(model, full_check=True)
    assert [(o.domain, o.version) for o in model.opset_import] == [("", 19 if version > 10 else 17)]
    assert {node.domain for node in model.graph.node} == {""}
    constants = {t.name: numpy_helper.to_array(t) for t in model.graph.initializer}
    producers = {node.output[0]: node for node in model.graph.node}
    count = 0
    for node in model.graph.node:
        sources = [producers.get(name) for name in node.input]
        dequantized = [bool(s) and s.op_type == "DequantizeLinear" for s in sources]
        if any(dequantized) and node.op_type == "Add":
            assert sorted(source.op_type for source in sources) == ["Conv", "DequantizeLinear"]
        elif any(dequantized):
            assert node.op_type == "Conv"
            assert dequantized == [True, True, False]  # input and weights; the bias stays float
        if node.op_type == "DequantizeLinear":
            assert sources[0].op_type == "QuantizeLinear"  # version 8 refuses INT8 constants
            assert sources[0].input[1:] == node.input[1:]
        if node.op_type == "QuantizeLinear":
            scale, zero = (constants[name] for name in node.input[1:])
            assert scale.dtype == (np.float16 if version > 10 else np.float32)
            assert (scale > 0).all()
            assert zero.dtype == np.int8
            assert not zero.any()
            weights = constants.get(node.input[0])
            assert scale.shape == (() if weights is None else weights.shape[:1])
            assert weights is None or [(a.name, a.i) for a in node.attribute] == [("axis", 0)]
            count += weights is None
    return count
