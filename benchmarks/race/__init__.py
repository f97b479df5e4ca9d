"""yolo-edge beside the usual CPU recipes, on the same weights and frames."""
