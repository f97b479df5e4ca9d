"""An engine file that the double built, run with numpy in place of each kernel."""

import pickle

from benchmarks.gpu_check.twins import run_head, run_stem
from tests.gpu_sim.tensorrt_runtime import open_graph
from yolo_edge.artifact.engine_file import read_engine
from yolo_edge.artifact.record import Record


class TwinEngine:
    def __init__(self, path):
        self.spec = Record.of(path).spec
        with path.open("rb") as file:
            plan, self.ends = read_engine(file)
        self._trunk, _ = open_graph(pickle.loads(plan)[1])

    def grid(self, image):
        stem, head = self.ends
        features = self._trunk(run_stem(stem, image) if stem else image)
        return (run_head(head, features) if head else features).reshape(self.spec.grid_shape)
