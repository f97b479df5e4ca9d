import numpy as np
import pytest

from benchmarks.gpu_check.cases import DEMO_EXPORT
from yolo_edge.artifact.probes import Probes
from yolo_edge.errors import BuildError
from yolo_edge.graph.storage import load_graph
from yolo_edge.targets import check
from yolo_edge.targets.check import TOLERANCES, check_probes, grid_error
from yolo_edge.targets.tensorrt.builder import MIB, workspace_bytes

PROBES = Probes.stored_in(load_graph(DEMO_EXPORT).metadata)


def test_a_constant_plausible_grid_scores_one():
    typical = np.broadcast_to(PROBES.grids.mean(axis=(0, 1, 2)), PROBES.grids.shape)
    assert grid_error(typical, PROBES.grids) == pytest.approx(1)


@pytest.mark.parametrize("frames", [PROBES.frames * 0, PROBES.frames[:, ::-1]])
def test_wrong_preprocessing_fails_even_the_loosest_check(frames):
    with pytest.raises(BuildError, match="away from"):
        check_probes(DEMO_EXPORT, PROBES._replace(frames=frames), TOLERANCES["int8"], "")


def test_a_decoder_that_disagrees_with_numpy_fails(monkeypatch):
    decode = check.decode
    monkeypatch.setattr(check, "decode", lambda grid, *rest: decode(grid * 1.01, *rest))
    with pytest.raises(BuildError, match="decode kernel"):
        check_probes(DEMO_EXPORT, PROBES, 1, "")


@pytest.mark.parametrize(("free", "workspace"), [(1000, 256), (5000, 1500), (80000, 4096)])
def test_workspace_follows_free_memory(free, workspace):
    assert workspace_bytes(free * MIB, 1000 * MIB) == workspace * MIB
