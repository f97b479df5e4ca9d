"""Checkpoints in, one canonical ONNX file out. Nothing after this knows a dialect."""
