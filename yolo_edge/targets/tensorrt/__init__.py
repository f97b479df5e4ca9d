"""TensorRT: a plan for this machine's GPU, or the graph that another machine's builder takes."""
