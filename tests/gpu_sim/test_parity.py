import json
from pathlib import Path

import pytest

from tests.gpu_sim.with_twins import TwinEngine
from tests.helpers import assert_int8_keeps_its_detections, build_as, shared_map
from tests.paths import shared
from yolo_edge.datasets.layouts import read_dataset
from yolo_edge.media.images import read_image
from yolo_edge.metrics.average_precision import mean_ap
from yolo_edge.metrics.scoring import SCORING, truths_for
from yolo_edge.runtime.decode import decode
from yolo_edge.runtime.preprocess import float_input


def test_the_shared_models_map_through_the_gpu_path(fast_yolo, tmp_path):
    export, engine = fast_yolo / "ckpt.onnx", tmp_path / "ckpt.engine"
    build_as(export, engine, "fp32", backend="tensorrt")
    assert shared_map(engine) == pytest.approx(shared_map(export), abs=0.1)


@pytest.mark.slow  # as in test_shared_model.py: processors differ in their calibrations
@pytest.mark.parametrize("version", ["8.5.2.2", "11.4.0"])
def test_the_split_int8_arithmetic_keeps_the_map(calibrated_fast_yolo, use_tensorrt, version):
    use_tensorrt(version)
    path = calibrated_fast_yolo.with_name("split.engine")
    assert build_as(calibrated_fast_yolo, path, "int8", backend="tensorrt").ends == ("stem", "head")
    engine, samples = TwinEngine(path), read_dataset(shared("voc"), ["test"])
    assert engine.ends.stem.trunk_format == "CHW32"

    def detect(frame):
        grid = engine.grid(float_input(frame, engine.spec))
        return decode(grid, engine.spec, SCORING, frame.shape[1], frame.shape[0])

    found = (detect(read_image(sample.image)) for sample in samples)
    points = mean_ap(found, truths_for(samples, engine.spec.names)).all_point
    wanted = shared_map(calibrated_fast_yolo)
    print(f"mAP: {wanted:.2f} in float, {points:.2f} by the twins")
    assert points == pytest.approx(wanted, abs=0.2)


@pytest.mark.parametrize(
    ("version", "options"),
    [("8.5.2.2", []), ("8.6.1", ["--whole"]), ("10.3.0", ["--whole"]), ("11.4.0", ["--whole"])],
)
def test_the_three_commands_as_typed(cli, use_tensorrt, fast_yolo, version, options):
    script = use_tensorrt(version)
    Path("calib").mkdir()
    for image in map(Path, (fast_yolo / "calib.txt").read_text().splitlines()):
        Path("calib", image.name).symlink_to(image)
    assert cli("export", fast_yolo / "ckpt.pt").status == 0
    assert cli("build", "--int8", *options).status == 0
    assert cli("bench", "--data", shared("voc"), "--json", "bench.json").status == 0
    assert len(script.builds) == 1
    export, engine = json.loads(Path("bench.json").read_text())["models"]
    assert (engine["backend"], engine["precision"]) == ("tensorrt", "int8")
    assert_int8_keeps_its_detections(engine["map"] - export["map"], **engine["agreement"])
    print(f"mAP: {export['map']:.2f} in float, {engine['map']:.2f} in simulated INT8")
