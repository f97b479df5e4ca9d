"""The published networks with seeded weights, exported. This needs torch."""

from __future__ import annotations

from pathlib import Path

from yolo_edge.demo.dataset import write_split

# Each one's function in `yolo_edge.models.zoo`.
NETWORKS = {"fast-yolo": "fast_yolo_2016", "darknet-yolov1": "yolov1_2016", "yolov1": "yolov1"}
CALIBRATION_SEEDS = range(12)


def export_seeded(name: str, folder: Path) -> Path:
    import torch

    from yolo_edge.checkpoints.native import save_checkpoint, spec_for
    from yolo_edge.export import export_checkpoint
    from yolo_edge.models import zoo
    from yolo_edge.models.network import Network
    from yolo_edge.spec import VOC_NAMES

    torch.manual_seed(0)
    network = Network(getattr(zoo, NETWORKS[name])())
    for weight in (weight for weight in network.parameters() if weight.ndim > 1):
        torch.nn.init.kaiming_normal_(weight, a=0.1)  # so that the signal reaches the last layer
    checkpoint, export, scenes = folder / f"{name}.pt", folder / f"{name}.onnx", folder / "scenes"
    save_checkpoint(network, spec_for(network.architecture, VOC_NAMES, "pillow"), checkpoint)
    del network
    write_split(scenes, "calib", CALIBRATION_SEEDS)
    export_checkpoint(checkpoint, export, calib=scenes)
    checkpoint.unlink()
    return export
