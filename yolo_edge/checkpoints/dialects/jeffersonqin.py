"""JeffersonQin/yolo-v1-pytorch"""

from yolo_edge.checkpoints.blocks import Convs, Dense, ResNet
from yolo_edge.checkpoints.dialect import Dialect
from yolo_edge.checkpoints.encoding import CLASSES, Encoding

DIALECTS = (
    Dialect(
        "jeffersonqin",
        signature=(
            "head.13.weight",
            "head.9.weight",
            "head.15.weight",
            "backbone.4.0.conv1.weight",
        ),
        network=(ResNet("backbone", numbered=True), Convs("head", halving=1), Dense("head")),
        encoding=Encoding(
            resize="opencv",  # as torchvision then resized tensors: with no antialiasing
            order=("xywhp", CLASSES),
            sigmoid=("xywhp", CLASSES),
        ),
        unused=("net.",),  # the same tensors again
    ),
)
