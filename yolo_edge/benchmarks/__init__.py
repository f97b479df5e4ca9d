"""Latency and accuracy, as `yolo-edge bench` measures them."""
