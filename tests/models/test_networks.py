from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from yolo_edge import ModelError
from yolo_edge.models import zoo
from yolo_edge.models.architecture import Architecture, Connected, Convolution, MaxPool
from yolo_edge.models.layers import build_layer
from yolo_edge.models.network import Network


@pytest.mark.parametrize(("make", "layers"), [(zoo.yolov1, (24, 2)), (zoo.fast_yolo, (9, 3))])
def test_the_papers_layer_counts(make, layers):
    kinds = [type(layer) for layer in make().layers]
    assert (kinds.count(Convolution), kinds.count(Connected)) == layers


@pytest.mark.parametrize("make", [zoo.yolov1, zoo.fast_yolo, zoo.yolov1_2016, zoo.fast_yolo_2016])
@pytest.mark.parametrize(("side", "boxes", "classes"), [(7, 2, 20), (1, 1, 1), (4, 3, 5)])
def test_any_grid(make, side, boxes, classes):
    architecture = make(side, boxes, classes)
    image = torch.empty(2, 3, 64 * side, 64 * side, device="meta")
    grid = Network.without_weights(architecture)(image)
    assert grid.shape == (2, side * side * (5 * boxes + classes))
    assert Architecture.from_dict(architecture.to_dict()) == architecture


@given(st.integers(1, 4), st.integers(1, 3), st.integers(4, 9), st.integers(4, 9))
def test_pooling_ignores_cells_outside_the_map(size, stride, height, width):
    features = -torch.rand(1, 1, height, width, generator=torch.Generator().manual_seed(0))
    pool, shape = build_layer(MaxPool(size, stride, size - 1), (1, height, width))
    starts = [[i * stride - (size - 1) // 2 for i in range(count)] for count in shape[1:]]
    wanted = [
        [features[0, 0, max(y, 0) : y + size, max(x, 0) : x + size].max().item() for x in starts[1]]
        for y in starts[0]
    ]
    assert pool(features)[0, 0].tolist() == wanted


def test_a_last_layer_that_does_not_fit_the_grid():
    with pytest.raises(ModelError, match=r"1470.*needs 1715"):
        Network.without_weights(replace(zoo.fast_yolo(), boxes=3))
