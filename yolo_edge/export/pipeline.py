"""Checkpoint in, checked ONNX file out."""

from __future__ import annotations

import gc
import hashlib
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, Callable, Mapping, NamedTuple, Sequence

import numpy as np
import torch
from torch import nn

from yolo_edge.artifact.overflow import store_overflowing
from yolo_edge.artifact.probes import Probes
from yolo_edge.artifact.record import Record, is_onnx
from yolo_edge.checkpoints.canonical import Canonical
from yolo_edge.checkpoints.checkpoint import Checkpoint
from yolo_edge.checkpoints.resolve import Findings, resolve
from yolo_edge.checkpoints.user_module import check_complete
from yolo_edge.datasets.dataset import TRAINING_SPLITS
from yolo_edge.datasets.layouts import open_dataset
from yolo_edge.errors import ModelError
from yolo_edge.export.calibration import store_calibration, try_calibration
from yolo_edge.export.local_layers import trim_local_layers
from yolo_edge.export.results import Proof
from yolo_edge.export.trace import trace
from yolo_edge.files import check_outputs
from yolo_edge.graph.graph import Graph
from yolo_edge.graph.overflow import find_overflowing
from yolo_edge.graph.passes.fold_batch_norm import fold_batch_norms
from yolo_edge.graph.passes.fold_input_gain import fold_input_gain
from yolo_edge.graph.passes.matmul_to_gemm import write_matmuls_as_gemm
from yolo_edge.graph.storage import save_graph
from yolo_edge.media.image_lists import list_images
from yolo_edge.media.images import read_image
from yolo_edge.media.scenes import make_textured_frame
from yolo_edge.runtime.preprocess import float_input
from yolo_edge.spec import ModelSpec
from yolo_edge.staging import staged
from yolo_edge.targets.check import check_probes

PROBE_COUNT = 3
PROBE_SIZE = (160, 120)
OVERFLOW_IMAGES = 16
TOLERANCE = 1e-3
MISMATCH = (
    "If the module is your own, its forward must not branch on values or draw random numbers. "
    "Otherwise please report this, with the checkpoint."
)


class Request(NamedTuple):
    output: Path
    inputs: Sequence[Path]  # the files that were named
    settings: Mapping[str, Any]
    names: tuple[str, ...] | None
    data: Path | None
    split: str | None
    calib: Path | None


class Exported(NamedTuple):
    findings: Findings
    probe_error: float
    proof: Proof | None


def write_export(read: Callable[[], Checkpoint], request: Request) -> Exported:
    """`read` is called here so that nothing else holds the weights once they are traced."""
    output, calib = request.output, request.calib
    if not is_onnx(output):
        raise ModelError(f"An export cannot be named {output}. End its name in .onnx.")
    images = [] if calib is None else list_images(calib)
    check_outputs([output], [calib, *images])
    model, findings, proof, found_spec = _settle(read(), request)
    spec = findings.spec
    probes = _make_probes(model, spec)
    trim_local_layers(model)
    graph = trace(model, spec)
    del model
    gc.collect()  # tracing leaves the module in reference cycles
    simplify_layers(graph)
    record = Record(spec, _fingerprint(graph))
    record.store(graph.metadata)
    probes.store(graph.metadata)
    frames = chain(probes.frames, map(read_image, images[:OVERFLOW_IMAGES]))
    overflowing = find_overflowing(graph, (float_input(frame, spec) for frame in frames))
    store_overflowing(graph.metadata, overflowing)
    with staged(output) as scratch:
        if images:
            store_calibration(graph, record, images)
        save_graph(graph, scratch)
        del graph
        error = check_probes(scratch, probes, TOLERANCE, MISMATCH)
        if images:
            try_calibration(scratch)
        if found_spec is not None:
            _spec_file(scratch).write_text(found_spec, encoding="utf-8")
    return Exported(findings, error, proof)


def _settle(
    checkpoint: Checkpoint, request: Request
) -> tuple[Canonical, Findings, Proof | None, str | None]:
    """The last is the text of a spec that the search has chosen."""
    if request.data is None:
        check_complete(request.settings, checkpoint.stated_keys)
        return *resolve(checkpoint, request.settings, request.names), None, None
    from yolo_edge.export.proof.verdict import prove

    dataset = open_dataset(request.data)
    samples = dataset.read(dataset.choose(request.split, TRAINING_SPLITS))
    check_outputs([request.output], dataset.files(samples))
    settings, names, proof, found_spec = prove(checkpoint, request.settings, request.names, samples)
    if found_spec is not None:
        proof = replace(proof, spec_file=_spec_file(request.output))
        check_outputs([proof.spec_file], [*request.inputs, *dataset.files(samples)])
    return *resolve(checkpoint, settings, names), proof, found_spec


def _spec_file(export: Path) -> Path:
    return export.with_suffix(".spec.yaml")


def simplify_layers(graph: Graph) -> None:
    """Leave every layer a Conv or a Gemm with its own weights and bias, as later steps expect."""
    write_matmuls_as_gemm(graph)
    fold_batch_norms(graph)
    fold_input_gain(graph)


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
