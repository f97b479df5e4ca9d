"""Scripts that check and time yolo-edge. Run them from the checkout; they are not installed."""
