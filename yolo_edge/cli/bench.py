"""yolo-edge bench"""

import textwrap
from pathlib import Path
from typing import List, Optional

import typer
from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text
from typing_extensions import Annotated

from yolo_edge import benchmarks
from yolo_edge.benchmarks.api import FRAME_SIZE, MIN_AGREEMENT
from yolo_edge.benchmarks.results import all_but_references
from yolo_edge.benchmarks.tables import (
    Section,
    class_section,
    gate_section,
    latency_section,
    operating_section,
    parity_section,
)
from yolo_edge.cli.terminal import show
from yolo_edge.text import printable

GATE_FAILED = 1
WIDTH = 80


def bench(
    models: Annotated[
        Optional[List[Path]],
        typer.Argument(
            help="The exports and engines to measure. Default: the export in export/, and the "
            "engines built from it."
        ),
    ] = None,
    data: Annotated[
        Optional[Path],
        typer.Option(
            help="Labelled images to measure mAP on: a dataset's folder, with VOC, YOLO or COCO "
            "labels."
        ),
    ] = None,
    split: Annotated[
        Optional[str],
        typer.Option(
            help="The split of --data to use. Default: test, else val, else the only one."
        ),
    ] = None,
    images: Annotated[
        Optional[Path],
        typer.Option(
            help="The folder of the dataset's images. Without --data, unlabelled images to "
            "compare the models' detections on."
        ),
    ] = None,
    reference: Annotated[
        Optional[Path],
        typer.Option(
            help="What to compare with: a model, or a result saved by --json. Default: the export."
        ),
    ] = None,
    class_map: Annotated[
        Optional[List[str]],
        typer.Option(
            "--map",
            metavar="NEW=OLD,...",
            help="A class of the dataset, and the model's classes that it stands for, as in "
            "vehicle=car,bus. It may be repeated.",
        ),
    ] = None,
    conf: Annotated[
        Optional[float],
        typer.Option(help="The score threshold to measure at. Default: each model's, else 0.2."),
    ] = None,
    max_map_drop: Annotated[
        Optional[float],
        typer.Option(
            metavar="POINTS",
            help="A gate: exit 1 if a model loses more mAP than this, disagrees "
            "with its reference, or misses over 1% of its --fps deadlines.",
        ),
    ] = None,
    min_agreement: Annotated[
        Optional[float],
        typer.Option(
            metavar="FRACTION",
            help="For that gate, the share of detections that must match the reference's. "
            f"Default: {MIN_AGREEMENT}.",
        ),
    ] = None,
    min_map: Annotated[
        Optional[float], typer.Option(metavar="POINTS", help="A gate: the least mAP.")
    ] = None,
    min_recall: Annotated[
        Optional[float],
        typer.Option(metavar="FRACTION", help="A gate: the least recall at the threshold."),
    ] = None,
    max_p99: Annotated[
        Optional[float], typer.Option(metavar="MS", help="A gate: the highest p99 latency.")
    ] = None,
    frame_size: Annotated[
        str, typer.Option(metavar="WxH", help="The size of the frames that are timed.")
    ] = FRAME_SIZE,
    fps: Annotated[
        Optional[float],
        typer.Option(help="Send frames at this rate, as a camera does, and count the late ones."),
    ] = None,
    device: Annotated[int, typer.Option(min=0, help="The index of the GPU to use.")] = 0,
    json: Annotated[Optional[Path], typer.Option(help="Write the results to this file.")] = None,
    report: Annotated[
        Optional[Path], typer.Option(help="Write an HTML report to this file.")
    ] = None,
) -> None:
    """Measure each model's latency, and how well each engine keeps its model's accuracy."""
    result = benchmarks.bench(
        models or None,
        data=data,
        split=split,
        images=images,
        reference=reference,
        map=class_map,
        conf=conf,
        min_map=min_map,
        min_recall=min_recall,
        max_p99=max_p99,
        max_map_drop=max_map_drop,
        min_agreement=min_agreement,
        frame_size=frame_size,
        fps=fps,
        device=device,
        json=json,
        report=report,
        on_measured=_print_tables,
    )
    if result.verdict is not None:
        show("")
        _print_wrapped(result.verdict.text)
        if not result.passed:
            raise typer.Exit(GATE_FAILED)


def _print_tables(result: benchmarks.BenchResult) -> None:
    _print_section(latency_section(result))
    # An export's classes would only repeat its engines'. The report and the JSON have them.
    by_class = all_but_references(result.models)
    sections = parity_section(result), operating_section(result), *map(class_section, by_class)
    for section in filter(None, (*sections, gate_section(result))):
        show("")
        _print_section(section)


def _print_section(section: Section) -> None:
    first, *others = section.titles
    table = Table(
        Column(first, overflow="fold"),
        *(Column(title, justify="right", no_wrap=True) for title in others),
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
        collapse_padding=True,
    )
    for row in section.rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    if section.rows:
        Console().print(table)
    for note in section.notes:
        _print_wrapped(note, indent="  ")


def _print_wrapped(text: str, indent: str = "") -> None:
    show(*textwrap.wrap(printable(text), WIDTH, subsequent_indent=indent, break_on_hyphens=False))
