"""yolo-edge export"""

import textwrap
from pathlib import Path
from typing import Optional

import typer
from typing_extensions import Annotated

from yolo_edge.cli.terminal import show
from yolo_edge.cli.workspace import EXPORTS
from yolo_edge.errors import require
from yolo_edge.files import check_outputs


def export(
    checkpoint: Annotated[
        Path, typer.Argument(help="Darknet .weights, a PyTorch checkpoint or safetensors.")
    ],
    cfg: Annotated[
        Optional[Path], typer.Option(help="The Darknet cfg, unless the network is an official one.")
    ] = None,
    dialect: Annotated[
        Optional[str],
        typer.Option(metavar="NAME", help="Where keys cannot tell: zjykzj-s7 or zjykzj-s14."),
    ] = None,
    module: Annotated[
        Optional[str],
        typer.Option(
            metavar="FILE.py:CLASS", help="Any other network; runs that file. Needs --spec."
        ),
    ] = None,
    spec: Annotated[
        Optional[Path],
        typer.Option(help="A YAML file: the input recipe and the output's encoding."),
    ] = None,
    names: Annotated[
        Optional[Path], typer.Option(help="The class names, in order: text, JSON or YAML.")
    ] = None,
    calib: Annotated[
        Optional[Path],
        typer.Option(help="A folder or list of images: store an INT8 plan in the export."),
    ] = None,
    output: Annotated[
        Optional[Path], typer.Option("-o", "--output", help="Default: export/NAME.onnx")
    ] = None,
) -> None:
    """Turn a checkpoint into one simplified, checked ONNX file."""
    for package in ("torch", "onnx", "onnxsim", "onnxruntime", "safetensors"):
        require(package, "export")
    from yolo_edge.data.names import read_names
    from yolo_edge.export.pipeline import export_checkpoint
    from yolo_edge.export.readers import Hints
    from yolo_edge.export.spec_file import read_spec

    output = output or EXPORTS / f"{checkpoint.stem}.onnx"
    check_outputs([output], [spec, names])
    settings = read_spec(spec) if spec else {}
    hints = Hints(cfg, dialect, module, settings, read_names(names) if names else None)
    found, error = export_checkpoint(checkpoint, output, hints, calib)
    model = found.spec
    show(f"{found.dialect}: S={model.side}, B={model.boxes}, {model.classes} classes")
    show(f"Classes: {textwrap.shorten(', '.join(model.names), 400)}")
    show(f"Input: {found.encoding.describe_input()}")
    show(f"Output: {found.encoding.describe_output()}")
    for assumption in found.assumptions:
        show(f"Assumed: {assumption}")
    show(f"Wrote {output} ({output.stat().st_size / 1e6:.1f} MB), {error:.0e} from the checkpoint")
