"""The GPU backend: the driver, the buffers, the kernels and the frame loop."""
