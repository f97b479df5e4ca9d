import json
from pathlib import Path

import pytest

from tests.helpers import assert_int8_keeps_its_detections, build_as, shared_map
from tests.paths import shared


def test_the_shared_models_map_through_the_gpu_path(fast_yolo, tmp_path):
    export, engine = fast_yolo / "ckpt.onnx", tmp_path / "ckpt.engine"
    build_as(export, engine, "fp32", backend="tensorrt")
    assert shared_map(engine) == pytest.approx(shared_map(export), abs=0.1)


@pytest.mark.parametrize("version", ["8.5.2.2", "8.6.1", "10.3.0", "11.4.0"])
def test_the_three_commands_as_typed(cli, use_tensorrt, fast_yolo, version):
    script = use_tensorrt(version)
    Path("calib").mkdir()
    for image in map(Path, (fast_yolo / "calib.txt").read_text().splitlines()):
        Path("calib", image.name).symlink_to(image)
    assert cli("export", fast_yolo / "ckpt.pt").status == 0
    assert cli("build", "--int8").status == 0
    assert cli("bench", "--data", shared("voc"), "--json", "bench.json").status == 0
    assert len(script.builds) == 1
    export, engine = json.loads(Path("bench.json").read_text())["models"]
    assert (engine["backend"], engine["precision"]) == ("tensorrt", "int8")
    assert_int8_keeps_its_detections(engine["map"] - export["map"], **engine["agreement"])
    print(f"mAP: {export['map']:.2f} in float, {engine['map']:.2f} in simulated INT8")
