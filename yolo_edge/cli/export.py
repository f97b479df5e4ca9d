"""yolo-edge export"""

from pathlib import Path
from typing import Optional

import typer
from typing_extensions import Annotated

from yolo_edge.cli.workspace import EXPORTS
from yolo_edge.errors import require


def export(
    checkpoint: Annotated[
        Path, typer.Argument(help="Darknet .weights, or a LibreYOLO or yolo-edge .pt.")
    ],
    cfg: Annotated[
        Optional[Path], typer.Option(help="The Darknet cfg, unless the network is an official one.")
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
    for module in ("torch", "onnx", "onnxsim", "onnxruntime"):
        require(module, "export")
    from yolo_edge.export.pipeline import export_checkpoint

    output = output or EXPORTS / f"{checkpoint.stem}.onnx"
    spec, dialect, assumptions, error = export_checkpoint(checkpoint, output, cfg, calib)
    print(f"{dialect}: S={spec.side}, B={spec.boxes}, {spec.classes} classes")
    print(f"Input: {spec.width}x{spec.height} RGB, stretched by the {spec.resize} rule")
    for assumption in assumptions:
        print(f"Assumed: {assumption}")
    print(f"Wrote {output} ({output.stat().st_size / 1e6:.1f} MB), {error:.0e} from the checkpoint")
