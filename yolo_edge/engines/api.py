"""`yolo_edge.build`: its options, their defaults and its result. Importing this is quick."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from yolo_edge.artifact.record import PRECISIONS
from yolo_edge.artifact.workspace import ENGINES, only_export
from yolo_edge.errors import InputError, require
from yolo_edge.files import PathLike, optional_path
from yolo_edge.metrics.agreement import Agreement
from yolo_edge.progress import reporting
from yolo_edge.runtime.selection import fraction, whole_number

BACKENDS = ("auto", "tensorrt", "cpu")
GRAPH_VERSIONS = (8, 10, 11)


@dataclass(frozen=True)
class BuildResult:
    """A checked engine. It can be given wherever a path can, as in `Detector(result)`."""

    path: Path
    backend: str
    """What runs it: "tensorrt" or "cpu". A `graph_for` file runs on the CPU."""
    precision: str
    ends: tuple[str, ...]
    """Of "stem" and "head", those that yolo-edge's own kernels run around TensorRT."""
    probe_error: float | None
    """Its error on the probe frames, as a fraction. None if nothing here can run the file."""
    agreement: Agreement | None = field(repr=False)
    """For INT8, how its detections match the float model's on the check images."""
    trtexec_command: list[str] | None = field(repr=False)
    """With `graph_for`, the command that builds a plan from the file."""
    notes: tuple[str, ...] = field(repr=False)
    """The remarks that the command would have printed."""

    def __fspath__(self) -> str:
        return str(self.path)


def build(
    model: PathLike | None = None,
    *,
    fp32: bool = False,
    fp16: bool = False,
    int8: bool = False,
    calib: PathLike | None = None,
    conf: float | None = None,
    backend: str = "auto",
    whole: bool = False,
    graph_for: int | None = None,
    device: int = 0,
    output: PathLike | None = None,
    verbose: bool = False,
) -> BuildResult:
    """Build an engine for this machine, and check it. An engine that fails is not kept.

    >>> engine = build("export/ckpt.onnx", int8=True, calib="calib")

    Args:
        model: an export. By default, the one in `export/`.
        fp32, fp16, int8: at most one. By default, FP16 on TensorRT and FP32 on the CPU.
        calib: a folder or list of images for INT8. By default, the calibration that the export
            holds, or else the images in `calib/`.
        conf: a threshold to store with the engine, which is then the default in place of 0.2.
        backend: "tensorrt", "cpu", or "auto" for TensorRT wherever there is an NVIDIA GPU.
        whole: give TensorRT the whole network, for a plain plan that Triton or DeepStream can load.
        graph_for: 8, 10 or 11, to write the ONNX graph for that TensorRT. It needs no GPU.
        device: the GPU's index.
        output: the file to write. By default it is in `engines/`.
        verbose: show progress and remarks on stderr.
    """
    asked = [name for name, flag in zip(PRECISIONS, (fp32, fp16, int8)) if flag]
    if len(asked) > 1:
        raise InputError("Give one of --fp32, --fp16 and --int8; build once for each.")
    if calib is not None and not int8:
        raise InputError("--calib is for INT8. Add --int8, or leave it out.")
    if backend not in BACKENDS:
        raise InputError(f"--backend is {backend!r}; it must be one of {', '.join(BACKENDS)}.")
    if graph_for not in (None, *GRAPH_VERSIONS):
        raise InputError(f"--graph-for is {graph_for!r}; it must be 8, 10 or 11.")
    device = whole_number("--device", device, least=0)
    conf = None if conf is None else fraction("--conf", conf)
    with reporting(verbose) as notes:
        export = only_export() if model is None else Path(model)
        require("onnx", "tensorrt" if backend == "tensorrt" else "cpu")
        from yolo_edge.engines.pipeline import build_engine, choose_target

        target = choose_target(backend, graph_for, device, whole)
        precision = asked[0] if asked else target.default_precision
        path = optional_path(output) or ENGINES / f"{export.stem}.{precision}{target.suffix}"
        built = build_engine(export, precision, target, path, optional_path(calib), whole, conf)
    flags = built.trtexec_flags
    command = None if flags is None else ["trtexec", f"--onnx={path}", *flags]
    outcome = built.probe_error, built.agreement, command
    return BuildResult(
        path, built.record.backend, precision, built.record.ends, *outcome, tuple(notes)
    )
