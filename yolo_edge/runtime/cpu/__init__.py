"""The CPU backend, on onnxruntime."""
