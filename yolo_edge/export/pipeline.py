"""Checkpoint in, checked ONNX file out."""

from __future__ import annotations

import hashlib
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from yolo_edge.data.images import list_images
from yolo_edge.data.scenes import make_textured_frame
from yolo_edge.engines.check import check_probes
from yolo_edge.errors import ModelError
from yolo_edge.export.checkpoint import Checkpoint
from yolo_edge.export.readers import read_checkpoint
from yolo_edge.export.trace import trace
from yolo_edge.files import refuse_overwrite, staged
from yolo_edge.graph.graph import Graph
from yolo_edge.graph.probes import Probes
from yolo_edge.graph.storage import save_graph
from yolo_edge.quantize.calibrate import calibrate
from yolo_edge.runtime.preprocess import float_input
from yolo_edge.runtime.record import METADATA_KEY, Record, is_onnx
from yolo_edge.spec import ModelSpec

PROBE_COUNT = 3
PROBE_SIZE = (160, 120)
TOLERANCE = 1e-3


class Exported(NamedTuple):
    spec: ModelSpec
    dialect: str
    assumptions: tuple[str, ...]
    probe_error: float


def export_checkpoint(
    path: Path, output: Path, cfg: Path | None = None, calibration: Path | None = None
) -> Exported:
    if not is_onnx(output):
        raise ModelError(f"An export cannot be named {output}. End its name in .onnx.")
    refuse_overwrite(output, path)
    images = None if calibration is None else list_images(calibration)
    checkpoint = read_checkpoint(path, cfg)
    spec, dialect, assumptions = checkpoint[1:]
    probes = _make_probes(checkpoint)
    graph = trace(checkpoint.module, spec)
    del checkpoint  # from here on, one copy of the weights at a time
    graph.metadata[METADATA_KEY] = Record(spec, _fingerprint(graph)).to_json()
    probes.store(graph)
    with staged(output) as scratch:
        if images:
            calibrate(graph, spec, images, scratch.parent).store(graph)
        save_graph(graph, scratch)
        del graph
        error = check_probes(scratch, probes, TOLERANCE, "Please report this, with the checkpoint.")
    return Exported(spec, dialect, assumptions, error)


def _make_probes(checkpoint: Checkpoint) -> Probes:
    frames = np.stack([make_textured_frame(seed, *PROBE_SIZE) for seed in range(PROBE_COUNT)])
    images = [float_input(frame, checkpoint.spec) for frame in frames]
    with torch.no_grad():
        grids = checkpoint.module(torch.from_numpy(np.concatenate(images))).numpy()
    if not np.isfinite(grids).all():
        raise ModelError(
            "The network gives NaN or infinity on ordinary pictures. Check that the weights are "
            "for this network, or use an earlier checkpoint."
        )
    return Probes(frames, grids)


def _fingerprint(graph: Graph) -> str:
    digest = hashlib.sha256()
    for node in graph.nodes:
        digest.update(node.SerializeToString())
    for values in graph.used_weights().values():
        digest.update(np.ascontiguousarray(values).data)
    return digest.hexdigest()
