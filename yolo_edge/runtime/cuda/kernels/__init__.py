"""The two CUDA kernels: their sources, their PTX, and how they are launched."""
