import tracemalloc

import numpy as np
import pytest

from benchmarks.gpu_check.cases import DEMO_EXPORT
from tests.helpers import build_as
from yolo_edge.artifact.calibration import Calibration
from yolo_edge.artifact.record import Record
from yolo_edge.errors import BuildError, ModelError
from yolo_edge.graph.layers import layers_of
from yolo_edge.graph.storage import load_graph, save_graph
from yolo_edge.media.image_lists import list_images
from yolo_edge.metrics.agreement import Agreement
from yolo_edge.quantize import calibrate as calibrating
from yolo_edge.quantize.calibrate import calibrate
from yolo_edge.quantize.histograms import ChannelHistograms, ChannelPeaks
from yolo_edge.quantize.ranges import candidates
from yolo_edge.quantize.rounding import ActivationRange
from yolo_edge.quantize.tensors import QuantizedTensor
from yolo_edge.targets.cpu import target
from yolo_edge.targets.cpu.target import CpuTarget
from yolo_edge.targets.tensorrt.target import TensorRtGraph

CPU, TENSORRT = CpuTarget(), TensorRtGraph(10)


def open_demo():
    graph = load_graph(DEMO_EXPORT)
    return graph, Record.from_metadata(graph.metadata, DEMO_EXPORT)


@pytest.fixture(scope="module")
def calibrated(shapes_voc):
    return calibrate(*open_demo(), list_images(shapes_voc), [CPU, TENSORRT], for_storing=True)


def export_with(calibration, folder):
    graph, _ = open_demo()
    calibration.store(graph.metadata)
    save_graph(graph, folder / "export.onnx")
    return folder / "export.onnx"


def test_a_calibration_comes_back_as_it_was_stored(calibrated, tmp_path):
    calibration, _ = calibrated
    stored = Calibration.stored_in(load_graph(export_with(calibration, tmp_path)).metadata)
    assert (stored.image_digests, stored.weights_sha256) == (
        calibration.image_digests,
        calibration.weights_sha256,
    )
    assert len(set(stored.image_digests)) == stored.image_count == 20
    for backend, part in calibration.targets.items():
        np.testing.assert_equal(vars(stored.targets[backend]), vars(part))


def test_a_calibration_for_other_weights_is_refused(calibrated, tmp_path):
    export = export_with(Calibration(20, calibrated[0].targets, "other"), tmp_path)
    with pytest.raises(ModelError, match="other weights"):
        build_as(export, tmp_path / "m.onnx", "int8")


def test_a_stored_calibration_that_lost_its_detections_fails_the_build(
    calibrated, tmp_path, monkeypatch
):
    calibration, _ = calibrated
    monkeypatch.setattr(calibration.targets["cpu"], "agreement", Agreement(40, 12, 0, -0.2, 0.1))
    with pytest.raises(BuildError, match="12 of 40 detections matched"):
        build_as(export_with(calibration, tmp_path), tmp_path / "m.onnx", "int8")


def test_an_engine_with_squeezed_scores_fails_on_the_check_images(
    shapes_voc, tmp_path, monkeypatch
):
    lower = target.lower_for_cpu

    def squeeze(graph, *rest):
        layers_of(graph)[-1].scale_outputs(np.full(4 * 4 * 13, 0.4))
        lower(graph, *rest)

    monkeypatch.setattr(target, "lower_for_cpu", squeeze)
    monkeypatch.setattr(calibrating, "SHARE_ASIDE", 3)
    monkeypatch.setattr("yolo_edge.targets.check.TOLERANCES", {"int8": 10})
    with pytest.raises(BuildError, match="lost this model's detections"):
        build_as(DEMO_EXPORT, tmp_path / "m.onnx", "int8", calib=shapes_voc)
    assert not list(tmp_path.iterdir())


def test_the_check_images_change_no_choice(calibrated, shapes_voc):
    calibration, held = calibrated
    paths = [picture.path for picture in held.pictures if not picture.brightened]
    swap = dict(zip(paths, paths[1:] + paths[:1]))
    swap[paths[0]] = paths[-1]  # and one of them is not seen at all
    images = [swap.get(path, path) for path in list_images(shapes_voc)]
    again, _ = calibrate(*open_demo(), images, [CPU])
    np.testing.assert_equal(again.targets["cpu"].ranges, calibration.targets["cpu"].ranges)


def test_memory_does_not_grow_with_the_images(shapes_voc, monkeypatch):
    monkeypatch.setattr(calibrating, "MOST_ASIDE", 2)
    graph, record = open_demo()
    first, *others = list_images(shapes_voc)
    peaks = []
    for repeats in (1, 6):
        tracemalloc.start()
        calibrate(graph, record, [first, *others * repeats], [TENSORRT])
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.1 * peaks[0]


def test_ranges_clip_a_rare_outlier_and_undo_the_leak():
    values = np.random.default_rng(0).uniform(-0.1, 1, (1, 1, 5_000_000)).astype(np.float32)
    values[..., 0] = 10
    peaks = ChannelPeaks(1)
    peaks.add(values)
    histograms = ChannelHistograms(peaks)
    histograms.add(values)
    assert 1 <= candidates(QuantizedTensor(1, None), histograms, signed=True)[0].span.high < 10
    assert candidates(QuantizedTensor(0.1, None), histograms, signed=False)[0].span.low <= -0.8
    assert candidates(QuantizedTensor(0, None), histograms, signed=False)[0].span.low == 0


@pytest.mark.parametrize("depth", [0, 0.3, 1.26, 5.1])
def test_positive_values_are_rounded_only_once(depth):
    rounding, values = ActivationRange(-depth, 1, 0.1), np.linspace(0, 0.98, 999, dtype=np.float32)
    np.testing.assert_allclose(rounding.apply(values), rounding.before.round(values), atol=1e-6)
