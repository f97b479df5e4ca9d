"""abeardear/pytorch-YOLO-v1"""

from dataclasses import replace

from yolo_edge.checkpoints.blocks import Conv, Convs, Dense, ResNet, Stage
from yolo_edge.checkpoints.dialect import Dialect
from yolo_edge.checkpoints.encoding import CLASSES, Encoding

ENCODING = Encoding(
    resize="opencv",
    divide_by=1,
    mean=(123, 117, 104),
    order=("xywhp", CLASSES),
    sigmoid=("xywhp", CLASSES),
)
DIALECTS = (
    Dialect(
        "abeardear-resnet",
        signature=("conv_end.weight", "bn_end.weight", "layer5.0.conv1.weight"),
        network=(ResNet(), Stage("layer5", dilation=2), Conv("conv_end", "bn_end")),
        encoding=replace(ENCODING, layout="planes"),
    ),
    Dialect(
        "abeardear-vgg",
        signature=("classifier.3.weight", "classifier.0.weight", "features.0.weight"),
        network=(
            Convs("features", "relu", pools=True, halving=0, last_gap=2),
            Dense("classifier", "relu"),
        ),
        encoding=ENCODING,
        foreign=("classifier.6.weight",),  # torchvision's VGG, which it was made from
    ),
)
