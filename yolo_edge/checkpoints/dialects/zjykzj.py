"""zjykzj/YOLOv1. Its two grids have the same keys and shapes."""

from dataclasses import replace

from yolo_edge.checkpoints.blocks import PAPER_HALVING, Conv, Convs
from yolo_edge.checkpoints.dialect import Dialect
from yolo_edge.checkpoints.encoding import CLASSES, Encoding

S7 = Dialect(
    "zjykzj-s7",
    signature=("model.features.0.0.weight", "fc.0.0.weight", "fc.1.1.weight"),
    network=(
        Convs("model.features", pools=True, halving=PAPER_HALVING, parts=(".0", ".1")),
        Conv("fc.0.0", activation="leaky"),
        Conv("fc.1.0", "fc.1.1"),
    ),
    encoding=Encoding(
        resize="opencv",
        # Its letterbox never enlarges, but the step before has already scaled the longer side.
        letterbox=114,
        layout="planes",
        order=("xywh", "p", CLASSES),
        sigmoid=("xywhp",),
        softmax=True,
    ),
    unused=("model.fc.",),
)
DIALECTS = (S7, replace(S7, name="zjykzj-s14", pixels_per_cell=32))
