"""tanjeffreyz/yolo-v1"""

from dataclasses import replace

from yolo_edge.checkpoints.blocks import PAPER_HALVING, Convs, Dense, ResNet
from yolo_edge.checkpoints.dialect import Dialect
from yolo_edge.checkpoints.encoding import CLASSES, IMAGENET_MEAN, IMAGENET_STD, Encoding

RESNET = Dialect(
    "tanjeffreyz-resnet",
    signature=("model.2.model.0.weight", "model.0.layer1.0.conv1.weight"),
    network=(ResNet("model.0"), Convs("model.2.model", halving=1), Dense("model.2.model")),
    encoding=Encoding(
        resize="opencv",  # as torchvision then resized tensors: with no antialiasing
        mean=IMAGENET_MEAN,
        std=IMAGENET_STD,
        order=(CLASSES, "xywhp"),
        centres="image",
    ),
    needs_names="numbers classes as they first appear in the data, and saves that in classes.json",
)
PLAIN = replace(
    RESNET,
    name="tanjeffreyz-plain",
    # Its mark is two convolutions, 15 and 16, with no activation between them.
    signature=tuple(f"model.{index}.weight" for index in (0, 3, 6, 8, 15, 16)),
    network=(Convs("model", pools=True, halving=PAPER_HALVING), Dense("model")),
)
DIALECTS = (RESNET, PLAIN)
