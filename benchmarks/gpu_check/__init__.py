"""Checks and times the GPU path on any NVIDIA GPU: `python -m benchmarks.gpu_check`."""
