"""Loading TensorRT and its plans."""
