"""ONNX graphs as the other packages edit, store and load them."""
