"""yolo-edge export"""

import textwrap
from pathlib import Path
from typing import Iterator, Optional

import typer
from typing_extensions import Annotated

from yolo_edge.cli.terminal import describe_file, show
from yolo_edge.export import Proof, export_checkpoint


def export(
    checkpoint: Annotated[
        Path,
        typer.Argument(
            help="A Darknet .weights file, a PyTorch or safetensors file, or a YOLOv1 in ONNX."
        ),
    ],
    cfg: Annotated[
        Optional[Path],
        typer.Option(help="The Darknet cfg file. The official networks do not need one."),
    ] = None,
    dialect: Annotated[
        Optional[str],
        typer.Option(
            metavar="NAME",
            help="Which network was trained, where the checkpoint cannot tell: zjykzj-s7 or "
            "zjykzj-s14.",
        ),
    ] = None,
    module: Annotated[
        Optional[str],
        typer.Option(
            metavar="FILE.py:CLASS",
            help="The class of your own network, or a function that makes it. This runs that "
            "file, and needs --spec or --data.",
        ),
    ] = None,
    spec: Annotated[
        Optional[Path],
        typer.Option(
            help="A YAML file that says how the input is prepared and what the outputs mean."
        ),
    ] = None,
    names: Annotated[
        Optional[Path], typer.Option(help="A text, JSON or YAML file of the class names, in order.")
    ] = None,
    data: Annotated[
        Optional[Path],
        typer.Option(
            metavar="DATASET",
            help="Labelled images to prove the spec on. Where there is no spec, it is found.",
        ),
    ] = None,
    split: Annotated[
        Optional[str],
        typer.Option(help="The split of --data. Default: train, else trainval, else the only one."),
    ] = None,
    calib: Annotated[
        Optional[Path],
        typer.Option(
            help="A folder or list of images to calibrate INT8 on. The calibration is stored in "
            "the export, so that the robot needs no images."
        ),
    ] = None,
    output: Annotated[
        Optional[Path],
        typer.Option("-o", "--output", help="The file to write. Default: export/NAME.onnx."),
    ] = None,
) -> None:
    """Turn a checkpoint into one simplified, checked ONNX file."""
    done = export_checkpoint(
        checkpoint,
        output,
        cfg=cfg,
        dialect=dialect,
        module=module,
        spec=spec,
        names=names,
        data=data,
        split=split,
        calib=calib,
    )
    side, classes = done.spec.side, done.spec.names
    boxes = "1 box" if done.spec.boxes == 1 else f"{done.spec.boxes} boxes"
    show(
        f"{done.dialect}: {side}x{side} cells, {boxes} in each, {len(classes)} classes",
        f"Classes: {textwrap.shorten(', '.join(classes), 400)}",
        f"Input: {done.input_recipe}",
        f"Output: {done.output_encoding}",
        *(f"Assumed: {assumption}" for assumption in done.assumptions),
        *(_describe_proof(done.proof) if done.proof else ()),
        f"Wrote {describe_file(done.path)}. It matches the checkpoint "
        f"(relative error {done.probe_error:.0e}).",
    )


def _describe_proof(proof: Proof) -> Iterator[str]:
    rival = f"the best other scored {proof.best_map:.1f}"
    yield (
        f"Proof: this spec scores {proof.map:.1f} mAP on {proof.images} images, and "
        f"{rival if proof.best_map > proof.map else 'the search found no better one'}."
    )
    yield from (f"The images could not tell {text}." for text in proof.undecided)
    if proof.spec_file:
        yield f"Wrote the spec that was found to {proof.spec_file}. --spec takes it."
