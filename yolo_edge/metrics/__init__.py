"""How good detections are: against labels, and against another model's."""
