"""explainingai-code/Yolov1-PyTorch"""

from dataclasses import replace

from yolo_edge.checkpoints.blocks import Conv, Convs, Dense, ResNet
from yolo_edge.checkpoints.dialect import Dialect
from yolo_edge.checkpoints.encoding import CLASSES, IMAGENET_MEAN, IMAGENET_STD, Encoding

BODY = ResNet("features", numbered=True), Convs("conv_yolo_layers", halving=1)
FC = Dialect(
    "explainingai-fc",
    signature=("fc_yolo_layers.1.weight", "conv_yolo_layers.0.weight"),
    network=(*BODY, Dense("fc_yolo_layers")),
    encoding=Encoding(
        resize="opencv",
        mean=IMAGENET_MEAN,
        std=IMAGENET_STD,
        order=("xywhp", CLASSES),
        sigmoid=("xywhp",),
        clamp=True,
        sizes="root",
    ),
    assumptions={"sigmoid": "use_sigmoid was on; if not, give `sigmoid: []` with --spec"},
)
CONV = replace(
    FC,
    name="explainingai-conv",
    signature=("fc_yolo_layers.0.weight", "conv_yolo_layers.0.weight"),
    network=(*BODY, Conv("fc_yolo_layers.0")),
    encoding=replace(FC.encoding, layout="planes"),
)
DIALECTS = (FC, CONV)
