"""The wrong kind of file is named, with the command that takes it."""

import io
import zipfile
from pathlib import Path

import pytest

from tests.helpers import assert_refused
from yolo_edge import Detector, FrameError
from yolo_edge.demo.dataset import SHAPES_CHECKPOINT

pytestmark = pytest.mark.usefixtures("workspace")


def keras_archive():
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("model.weights.h5", b"")
    return buffer.getvalue()


FOREIGN = [
    ("m.h5", b"\x89HDF\r\n\x1a\n", "Keras"),
    ("m.keras", keras_archive(), "Keras"),
    ("m.pb", b"\n\x2a\n\x05input", "TensorFlow"),
    ("m.bin", b"\x1c\0\0\0TFL3", "TensorFlow Lite"),
    ("YOLO_tiny.ckpt.data-00000-of-00001", bytes(8), "TensorFlow"),
    ("m.onnx", b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
    ("m.jpg", b"\xff\xd8\xff\xe0", "a picture"),
]


@pytest.mark.parametrize("command", ["detect . --model", "build", "bench"])
@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a b.pt", SHAPES_CHECKPOINT.read_bytes(), "Run `yolo-edge export 'a b.pt'`"),
        ("renamed.onnx", SHAPES_CHECKPOINT.read_bytes(), "a PyTorch checkpoint"),
        ("m.safetensors", b"\2\0\0\0\0\0\0\0{}", "a PyTorch checkpoint"),
        ("yolov1.weights", bytes(20), "a Darknet checkpoint"),
        ("export/shapes.onnx.json", b"{}", "Name the engine, export/shapes.onnx"),
        *FOREIGN,
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_as_a_model(cli, shapes_voc, command, name, content, message):
    Path(name).write_bytes(content)
    words = command.replace(".", str(shapes_voc)).split()
    assert_refused(cli(*words, name), name, message)


@pytest.mark.parametrize("frame", ["dog.jpg", Path("dog.jpg")])
def test_a_path_as_a_frame(frame):
    with Detector("export/shapes.onnx") as detector, pytest.raises(FrameError, match="imread"):
        detector(frame)
