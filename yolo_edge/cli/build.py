"""yolo-edge build"""

import shlex
from enum import Enum
from pathlib import Path
from typing import Optional

import typer
from typing_extensions import Annotated

from yolo_edge.cli.terminal import show
from yolo_edge.cli.workspace import ENGINES, only_export
from yolo_edge.errors import InputError, require
from yolo_edge.progress import say
from yolo_edge.runtime.driver import gpu_count

GRAPH_VERSIONS = (8, 10, 11)


class Backend(str, Enum):
    auto = "auto"
    tensorrt = "tensorrt"
    cpu = "cpu"


def build(
    model: Annotated[
        Optional[Path], typer.Argument(help="An export. Default: the one in export/.")
    ] = None,
    fp32: Annotated[bool, typer.Option("--fp32", help="The default on the CPU.")] = False,
    fp16: Annotated[bool, typer.Option("--fp16", help="The default on TensorRT.")] = False,
    int8: Annotated[bool, typer.Option("--int8", help="Needs images or a stored plan.")] = False,
    calib: Annotated[
        Optional[Path],
        typer.Option(help="A folder or list of images. Default: the export's plan, else calib/."),
    ] = None,
    backend: Annotated[
        Backend, typer.Option(help="auto is TensorRT where there is an NVIDIA GPU.")
    ] = Backend.auto,
    graph_for: Annotated[
        Optional[int],
        typer.Option(metavar="8|10|11", help="Write that TensorRT's ONNX graph; needs no GPU."),
    ] = None,
    device: Annotated[int, typer.Option(min=0, help="The GPU's index.")] = 0,
    output: Annotated[
        Optional[Path], typer.Option("-o", "--output", help="Default: under engines/.")
    ] = None,
) -> None:
    """Build an engine for this machine, and check it."""
    asked = [name for name, flag in (("fp32", fp32), ("fp16", fp16), ("int8", int8)) if flag]
    if len(asked) > 1:
        raise InputError("Give one of --fp32, --fp16 and --int8; build once for each.")
    if calib is not None and not int8:
        raise InputError("--calib is for INT8. Add --int8, or leave it out.")
    if graph_for not in (None, *GRAPH_VERSIONS):
        raise InputError(f"--graph-for is {graph_for}; it must be 8, 10 or 11.")
    model = model or only_export()
    on_gpu = graph_for is None and _uses_gpu(backend)
    precision = asked[0] if asked else "fp16" if on_gpu or graph_for else "fp32"
    suffix = "engine" if on_gpu else f"trt{graph_for}.onnx" if graph_for else "onnx"
    output = output or ENGINES / f"{model.stem}.{precision}.{suffix}"

    require("onnx", "tensorrt" if on_gpu else "cpu")
    from yolo_edge.engines.build import BuildRequest, build_engine

    built = build_engine(BuildRequest(model, output, precision, on_gpu, calib, graph_for, device))
    check = "not checked, as onnxruntime is not installed"
    if built.probe_error is not None:
        check = f"{built.probe_error:.1%} from the float model on its probes"
    show(f"Wrote {output} ({output.stat().st_size / 1e6:.1f} MB), {check}")
    if graph_for:
        show(shlex.join(["trtexec", f"--onnx={output}", *built.trtexec_flags]))
    elif precision == "fp16" and not on_gpu:
        say("On the CPU, FP16 halves the file; the arithmetic and the speed are FP32's.")


def _uses_gpu(backend: Backend) -> bool:
    if backend is Backend.auto and gpu_count() == 0:
        say("There is no NVIDIA GPU, so this engine is for the CPU.")
        return False
    return backend is not Backend.cpu
