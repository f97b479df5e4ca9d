"""Calibration for post-training INT8 quantization. It needs images, and no labels.

For each tensor that a target quantizes, it chooses a range, and a scale for each channel
(cross-layer equalisation). It minimises the change in the detections, in two steps:

1. `ranges.py` proposes a few candidates from histograms. Each has the least mean squared error in
   the next layer's output, for some weighting of clipping against rounding.
2. `trials.py` runs the network with one tensor quantized at a time, and keeps the candidate that
   moves scores and boxes least.

`calibrate.py` drives both, and also measures the means that bias correction needs.
"""
