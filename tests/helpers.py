import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

from benchmarks.gpu_check.cases import DEMO_EXPORT
from tests.paths import shared
from yolo_edge import Detector, build
from yolo_edge.artifact.probes import Probes
from yolo_edge.artifact.record import Record
from yolo_edge.datasets.layouts import read_dataset
from yolo_edge.graph.layers import layers_of
from yolo_edge.graph.storage import load_graph, save_graph
from yolo_edge.media.images import read_image
from yolo_edge.media.scenes import make_scene
from yolo_edge.metrics.average_precision import mean_ap
from yolo_edge.metrics.scoring import SCORING, truths_for
from yolo_edge.spec import VOC_NAMES

CASES = """
    abeardear-resnet50 abeardear-vgg aladdin darknet-2015-yolo darknet-2015-yolo-small
    darknet-2015-yolo-tiny darknet-custom darknet-yolov1-num2 darknet-yolov1-num3
    darknet-yolov1-tiny explainingai-conv explainingai-fc jeffersonqin-resnet18 libreyolo-b
    libreyolo-t motokimura pjh5672-resnet18 tanjeffreyz-plain tanjeffreyz-resnet50
    zjykzj-fastyolov1 zjykzj-fastyolov1_s14 zjykzj-yolov1
""".split()  # noqa: SIM905
# The demo model's arithmetic after its last layer, which is pinned to FP32.
DEMO_HEAD = {"gather1", "gather2", "gather3", "gather4", "mul1"}


def build_as(export, output, precision, **options):
    return build(export, output=output, **{precision: True, "backend": "cpu", **options})


def assert_same(found, wanted):
    for name, values in vars(wanted).items():
        np.testing.assert_array_equal(getattr(found, name), values, err_msg=name)


def as_yuv(frame, color):
    """The frame in that order, and OpenCV's conversion of it back to BGR."""
    coded = cv2.cvtColor(
        frame, getattr(cv2, f"COLOR_BGR2YUV_{color.upper()}".replace("NV12", "I420"))
    )
    if color == "nv12":
        coded[len(frame) :] = coded[len(frame) :].reshape(2, -1).T.reshape(-1, frame.shape[1])
    return coded, cv2.cvtColor(coded, getattr(cv2, f"COLOR_YUV2BGR_{color.upper()}"))


def assert_refused(run, *phrases):
    assert run.status == 2, run
    assert run.err.count("Error: ") == 1
    for phrase in phrases:
        assert phrase in run.err, run.err


def files_under(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def run_python(code, *arguments, **options):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)


def write_clip(path, frames):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), 10, (400, 300))
    for seed in range(frames):
        writer.write(make_scene(seed, 400, 300).frame)
    writer.release()


def write_changed_export(name, gain, classes=slice(None)):
    """Another model: the demo's, with the values of some classes, and so their scores, scaled."""
    graph = load_graph(DEMO_EXPORT)
    last, record = layers_of(graph)[-1], Record.of(DEMO_EXPORT)
    gains = np.ones(len(last.weight))
    gains[: 16 * 3].reshape(16, 3)[:, classes] = gain  # Darknet's layout starts with the classes
    last.scale_outputs(gains)
    replace(record, weights_sha256=f"{gain}{classes}").store(graph.metadata)
    del graph.metadata["yolo_edge.plan"]
    probes = Probes.stored_in(graph.metadata)
    probes.grids[..., 10:][..., classes] *= gain
    probes.store(graph.metadata)
    save_graph(graph, Path(name))
    return name


def shared_scores(model, split="test"):
    samples = read_dataset(shared("voc"), [split])
    with Detector(model, conf=SCORING.conf, iou=SCORING.iou, max_detections=None) as detector:
        found = (detector(read_image(sample.image)) for sample in samples)
        return mean_ap(found, truths_for(samples, detector.names))


def shared_map(model):
    return shared_scores(model).all_point


def assert_int8_keeps_its_detections(map_change, wanted, matched, extra, score_shift, box_shift):
    assert (matched > 0.94 * wanted, extra < 0.06 * wanted) == (True, True)
    assert (abs(score_shift) < 0.003, box_shift < 0.05) == (True, True)
    assert map_change > -1.5


def write_case(name, folder):
    """Write a conformance case's checkpoint; return its path and what its user must say of it."""
    path = shared(f"checkpoints/cases/{name}.json")
    case = json.loads(path.read_text())
    checkpoint = folder / case["file_name"]
    maker = shared("checkpoints/make_checkpoint.py")
    subprocess.run([sys.executable, "-B", maker, path, checkpoint], check=True)
    return checkpoint, case_hints(case)


def case_hints(case):
    name = case["name"]
    return {
        "cfg": shared(f"checkpoints/{case['cfg']}") if name == "darknet-custom" else None,
        "dialect": f"zjykzj-s{case['S']}" if name.startswith("zjykzj") else None,
        "names": VOC_NAMES if name.startswith("tanjeffreyz") else None,
    }


def every_case(quick):
    """The conformance cases as test parameters; those not in `quick` are slow."""
    assert set(quick) < set(CASES)
    return [pytest.param(n, marks=() if n in quick else pytest.mark.slow) for n in CASES]


def darknet_nms_cases():
    """Canonical grids, with the scores that Darknet's NMS keeps by (box, class), and its limits."""
    with np.load(shared("checkpoints/nms.npz")) as stored:
        limits = float(stored["score_threshold"]), float(stored["iou_threshold"])
        for raw, kept in zip(stored["raw"], stored["kept_scores"]):
            classes, confidences, boxes = np.split(raw, [49 * 20, 49 * 22])
            boxes = boxes.reshape(49, 2, 4) ** np.array([1, 1, 2, 2], np.float32)
            boxes = np.concatenate([boxes, confidences.reshape(49, 2, 1)], axis=2)
            grid = np.hstack([boxes.reshape(49, 10), classes.reshape(49, 20)])
            yield grid.reshape(1, 7, 7, 30), kept, limits


def assert_keeps(found, kept):
    boxes, class_ids = np.nonzero(kept)
    order = np.argsort(-kept[boxes, class_ids], kind="stable")
    np.testing.assert_array_equal(found.class_ids, class_ids[order])
    np.testing.assert_allclose(found.scores, kept[boxes, class_ids][order], atol=1e-7)
