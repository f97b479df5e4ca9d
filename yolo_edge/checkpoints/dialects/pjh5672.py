"""pjh5672/YOLOv1"""

from dataclasses import replace

from yolo_edge.checkpoints.blocks import Conv, Convs, ResNet
from yolo_edge.checkpoints.dialect import Dialect
from yolo_edge.checkpoints.encoding import CLASSES, IMAGENET_MEAN, IMAGENET_STD, Encoding

HEAD = Convs("neck.convs", parts=(".conv.0", ".conv.1")), Conv("head.detect")
HEAD_KEYS = "head.detect.weight", "neck.convs.0.conv.0.weight"
RESNET = Dialect(
    "pjh5672-resnet",
    signature=(*HEAD_KEYS, "backbone.conv1.weight"),
    network=(ResNet("backbone"), *HEAD),
    encoding=Encoding(
        resize="opencv",
        letterbox=0,
        mean=IMAGENET_MEAN,
        std=IMAGENET_STD,
        boxes=1,
        layout="planes",
        order=("pxywh", CLASSES),
        sigmoid=("xywhp",),
        softmax=True,
    ),
    voc_order=False,
)
VGG = replace(
    RESNET,
    name="pjh5672-vgg",
    signature=(*HEAD_KEYS, "backbone.features.0.weight"),
    network=(Convs("backbone.features", "relu", pools=True, last_gap=2), *HEAD),
)
DIALECTS = (RESNET, VGG)
