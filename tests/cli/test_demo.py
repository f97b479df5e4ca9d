import json
from pathlib import Path

from yolo_edge.data.scenes import SHAPES_CHECKPOINT


def test_the_demo_runs_twice_and_stays_in_its_folder(cli):
    assert cli("demo").status == 0
    run = cli("demo")
    assert run.status == 0
    assert list(Path().iterdir()) == [Path("yolo-edge-demo")]
    (picture,) = Path("yolo-edge-demo/detections").glob("*.png")
    for phrase in ("toy", str(picture), "yolo-edge build --int8", "yolov1.weights"):
        assert phrase in run.out
    models = json.loads(Path("yolo-edge-demo/bench.json").read_text())["models"]
    assert {model["precision"]: model["map"] > 95 for model in models} == {
        "fp32": True,
        "int8": True,
    }


def test_its_checkpoint_is_small():
    assert SHAPES_CHECKPOINT.stat().st_size < 1_500_000
