"""aladdinpersson/Machine-Learning-Collection"""

from yolo_edge.checkpoints.blocks import PAPER_HALVING, Convs, Dense
from yolo_edge.checkpoints.dialect import Dialect
from yolo_edge.checkpoints.encoding import CLASSES, Encoding

DIALECTS = (
    Dialect(
        "aladdinpersson",
        signature=("darknet.0.batchnorm.weight", "darknet.0.conv.weight", "fcs.1.weight"),
        network=(
            Convs("darknet", pools=True, halving=PAPER_HALVING, parts=(".conv", ".batchnorm")),
            Dense("fcs"),
        ),
        encoding=Encoding(resize="pillow", order=(CLASSES, "pxywh"), sizes="cell"),
    ),
)
