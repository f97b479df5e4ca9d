"""yolo-edge build"""

import shlex
from enum import Enum
from pathlib import Path
from typing import Optional

import typer
from typing_extensions import Annotated

from yolo_edge import engines
from yolo_edge.cli.terminal import describe_file, show


class Backend(str, Enum):
    auto = "auto"
    tensorrt = "tensorrt"
    cpu = "cpu"


def build(
    model: Annotated[
        Optional[Path],
        typer.Argument(help="The export to build from. Default: the one in export/."),
    ] = None,
    fp32: Annotated[
        bool, typer.Option("--fp32", help="Build in FP32, which is the default on the CPU.")
    ] = False,
    fp16: Annotated[
        bool, typer.Option("--fp16", help="Build in FP16, which is the default on TensorRT.")
    ] = False,
    int8: Annotated[
        bool,
        typer.Option(
            "--int8", help="Build in INT8. It needs images, or an export made with --calib."
        ),
    ] = False,
    calib: Annotated[
        Optional[Path],
        typer.Option(
            help="A folder or list of images to calibrate INT8 on. Default: the calibration in "
            "the export, else the images in calib/."
        ),
    ] = None,
    conf: Annotated[
        Optional[float],
        typer.Option(help="Store this score threshold with the engine, as its default."),
    ] = None,
    backend: Annotated[
        Backend,
        typer.Option(help="What runs the engine. auto is TensorRT if there is an NVIDIA GPU."),
    ] = Backend.auto,
    whole: Annotated[
        bool,
        typer.Option(
            "--whole",
            help="Give TensorRT the whole network, for a plain plan that Triton or DeepStream can "
            "load.",
        ),
    ] = False,
    graph_for: Annotated[
        Optional[int],
        typer.Option(
            metavar="8|10|11",
            help="Write the ONNX graph for that version of TensorRT, to build elsewhere. It "
            "needs no GPU.",
        ),
    ] = None,
    device: Annotated[int, typer.Option(min=0, help="The index of the GPU to use.")] = 0,
    output: Annotated[
        Optional[Path],
        typer.Option("-o", "--output", help="The file to write. Default: a file in engines/."),
    ] = None,
) -> None:
    """Build an engine for this machine, and check it."""
    built = engines.build(
        model,
        fp32=fp32,
        fp16=fp16,
        int8=int8,
        calib=calib,
        conf=conf,
        backend=backend.value,
        whole=whole,
        graph_for=graph_for,
        device=device,
        output=output,
    )
    check = "It was not checked, because onnxruntime is not installed."
    if built.probe_error is not None:
        check = f"It passed its check (error {built.probe_error:.1%} against the float model)."
    show(f"Wrote {describe_file(built.path)}. {check}")
    if built.trtexec_command:
        show(shlex.join(built.trtexec_command))
