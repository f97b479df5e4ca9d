import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from yolo_edge.graph.graph import Graph, describe, operation
from yolo_edge.targets.tensorrt.budget import layer_costs, worth_keeping_in_fp16

# Each layer as (inputs, outputs, kernel, side of its output). YOLOv1's local layer is given as a
# fully connected one with as many weights.
FAST_YOLO = [
    *[(3, 16, 3, 448), (16, 32, 3, 224), (32, 64, 3, 112), (64, 128, 3, 56), (128, 256, 3, 28)],
    *[(256, 512, 3, 14), (512, 1024, 3, 7), (1024, 256, 3, 7), (12544, 1470, 1, 1)],
]
YOLOV1 = [
    *[(3, 64, 7, 224), (64, 192, 3, 112)],
    *[(192, 128, 1, 56), (128, 256, 3, 56), (256, 256, 1, 56), (256, 512, 3, 56)],
    *[(512, 256, 1, 28), (256, 512, 3, 28)] * 4,
    *[(512, 512, 1, 28), (512, 1024, 3, 28)],
    *[(1024, 512, 1, 14), (512, 1024, 3, 14)] * 2,
    *[(1024, 1024, 3, 14), *[(1024, 1024, 3, 7)] * 3],
    *[(7544, 12544, 1, 1), (12544, 1715, 1, 1)],
]
CHEAP_LOOKING = (3, 5, 7, 9, 11, 13, 17, 19)  # what 0.1.0 keeps in FP16 of a seeded YOLOv1


def network(layers):
    """A graph of unconnected layers with those shapes, and their costs. Layer n reads `xn`."""
    nodes, weights, types = [], {}, {}
    for number, (inputs, outputs, kernel, side) in enumerate(layers, 1):
        nodes.append(operation("Conv", [f"x{number}", f"w{number}"], f"conv{number}"))
        weights[f"w{number}"] = np.broadcast_to(np.float32(0), (outputs, inputs, kernel, kernel))
        for name, channels in ((f"x{number}", inputs), (f"conv{number}", outputs)):
            types[name] = describe(name, np.broadcast_to(np.float32(0), (1, channels, side, side)))
    graph = Graph(nodes, weights, types["x1"], [])
    return graph, layer_costs(graph, types)


def slowdown_us(costs, numbers):
    return sum(costs[f"conv{n}"].fp16_us - costs[f"conv{n}"].int8_us for n in numbers)


@pytest.mark.parametrize(
    ("layers", "first", "last", "measured_us"),
    [
        (FAST_YOLO, 1, 2, 334),
        (FAST_YOLO, 3, 8, 143),
        (FAST_YOLO, 9, 9, 93),
        (YOLOV1, 1, 1, 327),
        (YOLOV1, 2, 24, 1186),
        (YOLOV1, 25, 26, 1100),
    ],
)
def test_the_model_follows_tensorrts_times(layers, first, last, measured_us):
    costs = list(network(layers)[1].values())[first - 1 : last]
    assert sum(cost.usual_us for cost in costs) == pytest.approx(measured_us, rel=0.36)


def test_cheap_looking_layers_cost_what_was_measured_and_most_stay_in_int8():
    graph, costs = network(YOLOV1)
    added, usual = slowdown_us(costs, CHEAP_LOOKING), sum(c.usual_us for c in costs.values())
    assert added == pytest.approx(1618 - 1186, rel=0.05)
    assert usual + added == pytest.approx(2709, rel=0.05)
    equal_errors = {f"x{n}": 0.025**2 for n in range(2, 27)}
    assert worth_keeping_in_fp16(graph, equal_errors, costs) == ["x17", "x19"]  # at 14x14


@given(st.lists(st.sampled_from([1e-6, 1e-4, 1e-2, 1]), min_size=25, max_size=25))
def test_whatever_the_errors_the_engine_slows_by_5_percent_at_most(errors):
    graph, costs = network(YOLOV1)
    kept = worth_keeping_in_fp16(graph, {f"x{n}": e for n, e in enumerate(errors, 2)}, costs)
    added = slowdown_us(costs, [int(name[1:]) for name in kept])
    assert added <= 0.05 * sum(cost.usual_us for cost in costs.values())


@pytest.mark.parametrize(
    ("worst", "error", "kept"),
    [("x17", 0.01, True), ("x17", 0.0005, False), ("x2", 0.01, False), ("x26", 0.01, False)],
)
def test_only_a_cheap_layer_with_a_large_error_stays_fp16(worst, error, kept):
    graph, costs = network(YOLOV1)
    errors = {**{f"x{n}": 1e-5 for n in range(2, 27)}, worst: error}
    assert worth_keeping_in_fp16(graph, errors, costs) == [worst] * kept
