"""Seeded checkpoints against what their own projects compute from them."""

import numpy as np
import pytest

from tests.helpers import build_as, every_case, write_case
from tests.paths import shared
from yolo_edge import Detector
from yolo_edge.checkpoints.darknet import OFFICIAL
from yolo_edge.checkpoints.darknet_cfg import read_cfg
from yolo_edge.export import export_checkpoint
from yolo_edge.media.images import read_image

QUICK = (
    *("darknet-custom", "darknet-yolov1-tiny", "darknet-2015-yolo-tiny", "libreyolo-t"),
    *("abeardear-resnet50", "aladdin", "explainingai-conv", "pjh5672-resnet18"),
    *("zjykzj-fastyolov1", "zjykzj-fastyolov1_s14"),
)


@pytest.mark.parametrize("name", every_case(QUICK))
def test_matches_the_original(name, tmp_path):
    checkpoint, hints = write_case(name, tmp_path)
    export_checkpoint(checkpoint, tmp_path / "m.onnx", **hints)
    with Detector(tmp_path / "m.onnx") as detector:
        detector(read_image(shared("checkpoints/image.png")))
        spec, cells = detector.record.spec, detector.last_grid()[0]
    boxes = cells[..., : 5 * spec.boxes].reshape(spec.side, spec.side, spec.boxes, 5)
    corners = np.stack(np.meshgrid(range(spec.side), range(spec.side)), axis=2)[:, :, None]
    centres, halves = (boxes[..., :2] + corners) / spec.side, boxes[..., 2:4] / 2
    found = {
        "boxes": np.concatenate([centres - halves, centres + halves], axis=3).reshape(-1, 4),
        "objectness": boxes[..., 4].ravel(),
        "classes": cells[..., 5 * spec.boxes :].reshape(-1, spec.classes).repeat(spec.boxes, 0),
    }
    with np.load(shared(f"checkpoints/expected/{name}.npz")) as wanted:
        for key, values in found.items():
            reference = wanted.get(f"{key}_corrected", wanted[key])
            np.testing.assert_allclose(values, reference, atol=1e-3, rtol=0, err_msg=key)
    for path in (checkpoint, tmp_path / "m.onnx"):
        path.unlink()  # pytest keeps its folders, and these reach gigabytes


def test_the_official_networks_are_darknets_cfgs():
    names = ("yolo", "yolo-small", "yolo-tiny", "yolov1-tiny", "yolov1", "yolov1-num2")
    cfgs = [read_cfg(shared(f"checkpoints/cfg/{name}.cfg")) for name in names]
    assert cfgs == [architecture for _, architecture in OFFICIAL.values()]


@pytest.mark.parametrize("name", ["darknet-custom", "darknet-2015-yolo-tiny"])
def test_local_layers_uneven_pools_and_centred_inputs_build(name, shapes_voc, tmp_path):
    checkpoint, hints = write_case(name, tmp_path)
    export_checkpoint(checkpoint, tmp_path / "m.onnx", **hints, calib=shapes_voc)
    for precision, graph_for in (("int8", None), ("int8", 8), ("int8", 11), ("fp16", 11)):
        built = build_as(tmp_path / "m.onnx", tmp_path / "e.onnx", precision, graph_for=graph_for)
        assert built.probe_error < (0.2 if precision == "int8" else 0.01)
