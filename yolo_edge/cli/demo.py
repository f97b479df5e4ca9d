"""yolo-edge demo"""

from pathlib import Path

from yolo_edge.cli.bench import bench
from yolo_edge.cli.build import Backend, build
from yolo_edge.cli.detect import detect
from yolo_edge.cli.export import export

FOLDER = Path("yolo-edge-demo")

CLOSING = """
The model is a toy that finds three shapes, so its figures say nothing about real ones.
Its detections are drawn in {picture}

For real weights, get Darknet's yolov1.weights (777 MB, trained on PASCAL VOC) from
  https://web.archive.org/web/20170124044651id_/http://pjreddie.com/media/files/yolov1.weights
or the .pt file in https://huggingface.co/LibreYOLO/LibreYOLO1b. Then, with some
pictures like your camera's in ./calib/:

  yolo-edge export yolov1.weights
  yolo-edge build --int8
  yolo-edge bench"""


def demo() -> None:
    """Take a toy model through export, build, detect and bench. It needs no data or GPU."""
    from yolo_edge.demo.dataset import SHAPES_CHECKPOINT, write_demo_data

    graph, engine = FOLDER / "shapes.onnx", FOLDER / "shapes.int8.onnx"
    dataset, calibration, drawn = FOLDER / "scenes", FOLDER / "calib.txt", FOLDER / "detections"
    print("== export")
    export(SHAPES_CHECKPOINT, output=graph)
    picture = write_demo_data(dataset, calibration, drawn)
    print("\n== build --int8")
    build(graph, int8=True, calib=calibration, backend=Backend.cpu, output=engine)
    print("\n== detect")
    detect([str(picture)], model=engine, json=FOLDER / "detections.json", save=drawn)
    print("\n== bench")
    bench([graph, engine], data=dataset, json=FOLDER / "bench.json")
    print(CLOSING.format(picture=drawn / picture.name))
