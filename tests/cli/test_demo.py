import json
from pathlib import Path

from tests.helpers import run_python
from yolo_edge.demo.dataset import SHAPES_CHECKPOINT


def test_the_demo_runs_twice_and_stays_in_its_folder(cli):
    # In a process of its own, with this folder as its home, to catch what libraries leave there.
    home = {"HOME": str(Path.cwd()), "TMPDIR": str(Path.cwd())}
    assert run_python("import yolo_edge.__main__", "demo", env=home).returncode == 0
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
