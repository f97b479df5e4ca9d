"""motokimura/yolo_v1_pytorch"""

from yolo_edge.checkpoints.blocks import Convs, Dense
from yolo_edge.checkpoints.dialect import Dialect
from yolo_edge.checkpoints.encoding import CLASSES, Encoding

DIALECTS = (
    Dialect(
        "motokimura",
        signature=("fc_layers.1.weight", "conv_layers.0.weight", "features.0.weight"),
        network=(
            Convs("features", pools=True),
            Convs("conv_layers", halving=1),
            Dense("fc_layers"),
        ),
        encoding=Encoding(
            resize="opencv",
            mean=(122.67891434 / 255, 116.66876762 / 255, 104.00698793 / 255),
            order=("xywhp", CLASSES),
            sigmoid=("xywhp", CLASSES),
        ),
    ),
)
