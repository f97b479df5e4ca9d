"""Checkpoint in, checked ONNX file out."""

from __future__ import annotations

import gc
import hashlib
import os
from itertools import chain
from pathlib import Path
from typing import Any, Callable, Mapping, NamedTuple, Sequence

import numpy as np
import torch
from torch import nn

from yolo_edge.data.images import list_images, read_image
from yolo_edge.data.names import ordered_names
from yolo_edge.data.scenes import make_textured_frame
from yolo_edge.engines.build import rehearse_int8
from yolo_edge.engines.check import check_probes
from yolo_edge.errors import InputError, ModelError
from yolo_edge.export.checkpoint import Checkpoint
from yolo_edge.export.local_layers import trim_local_layers
from yolo_edge.export.readers import Hints, read_checkpoint
from yolo_edge.export.resolve import Findings, resolve
from yolo_edge.export.rewrite import simplify_layers
from yolo_edge.export.spec_file import read_spec
from yolo_edge.export.trace import trace
from yolo_edge.export.user_module import check_complete, cpu_copy, describe_module
from yolo_edge.files import check_outputs
from yolo_edge.graph.graph import Graph
from yolo_edge.graph.probes import Probes
from yolo_edge.graph.storage import save_graph
from yolo_edge.quantize.calibrate import calibrate
from yolo_edge.quantize.overflow import store_overflowing
from yolo_edge.runtime.preprocess import float_input
from yolo_edge.runtime.record import METADATA_KEY, Record, is_onnx
from yolo_edge.spec import ModelSpec
from yolo_edge.staging import staged

PROBE_COUNT = 3
PROBE_SIZE = (160, 120)
OVERFLOW_IMAGES = 16
TOLERANCE = 1e-3
MISMATCH = (
    "If the module is your own, its forward must not branch on values or draw random numbers. "
    "Otherwise please report this, with the checkpoint."
)


class Exported(NamedTuple):
    findings: Findings
    probe_error: float


def export_checkpoint(
    path: Path, output: Path, hints: Hints | None = None, calibration: Path | None = None
) -> Exported:
    said = hints or Hints()
    check_outputs([output], [path, said.cfg, Path((said.module or "").rpartition(":")[0])])
    return _export(
        lambda: read_checkpoint(path, said), said.settings, said.names, output, calibration
    )


def export_module(
    module: nn.Module,
    spec: str | os.PathLike[str] | Mapping[str, Any],
    path: str | os.PathLike[str],
    *,
    names: Sequence[str] | None = None,
    calib: str | os.PathLike[str] | None = None,
) -> Path:
    """Write a checked export of `module`, which is left as it was, and return its path.

    Args:
        module: takes one normalised NCHW image and returns one tensor, not yet decoded.
        spec: a spec file, or a mapping with the same keys.
        path: the `.onnx` file to write.
        names: the classes, in the order of the outputs; by default class_0, class_1 and so on.
        calib: a folder or list of images, to store an INT8 plan in the export.
    """
    if not isinstance(module, nn.Module):
        raise InputError(f"module is a {type(module).__name__}; it must be a torch.nn.Module.")
    check_outputs([Path(path)], [] if isinstance(spec, Mapping) else [Path(spec)])
    settings = read_spec(spec)
    check_complete(settings)
    classes = None if names is None else ordered_names(names, "`names`")
    calibration = None if calib is None else Path(calib)
    _export(
        lambda: describe_module(cpu_copy(module), settings),
        settings,
        classes,
        Path(path),
        calibration,
    )
    return Path(path)


def _export(
    read: Callable[[], Checkpoint],
    settings: Mapping[str, Any],
    names: tuple[str, ...] | None,
    output: Path,
    calibration: Path | None,
) -> Exported:
    """`read` is called here so that nothing else holds the weights once they are traced."""
    if not is_onnx(output):
        raise ModelError(f"An export cannot be named {output}. End its name in .onnx.")
    images = None if calibration is None else list_images(calibration)
    check_outputs([output], [calibration, *(images or ())])
    model, findings = resolve(read(), settings, names)
    spec = findings.spec
    probes = _make_probes(model, spec)
    trim_local_layers(model)
    graph = trace(model, spec)
    del model
    gc.collect()  # tracing leaves the module in reference cycles
    simplify_layers(graph)
    record = Record(spec, _fingerprint(graph))
    graph.metadata[METADATA_KEY] = record.to_json()
    probes.store(graph)
    frames = chain(probes.frames, map(read_image, (images or [])[:OVERFLOW_IMAGES]))
    store_overflowing(graph, (float_input(frame, spec) for frame in frames))
    with staged(output) as scratch:
        if images:
            calibrate(graph, record, images)[0].store(graph)
        save_graph(graph, scratch)
        del graph
        error = check_probes(scratch, probes, TOLERANCE, MISMATCH)
        if images:
            rehearse_int8(scratch)
    return Exported(findings, error)


def _make_probes(model: nn.Module, spec: ModelSpec) -> Probes:
    frames = np.stack([make_textured_frame(seed, *PROBE_SIZE) for seed in range(PROBE_COUNT)])
    with torch.no_grad():
        grids = torch.cat([model(torch.from_numpy(float_input(f, spec))) for f in frames]).numpy()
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
