"""yolo-edge bench"""

import importlib.util
import re
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, List, Optional, Tuple

import typer
from typing_extensions import Annotated

from yolo_edge.cli.workspace import engines_built_from, only_export
from yolo_edge.errors import InputError
from yolo_edge.files import check_writable, write_json
from yolo_edge.progress import say
from yolo_edge.runtime.frames import COLOR_ORDERS, check_size
from yolo_edge.runtime.record import is_onnx, record_path

if TYPE_CHECKING:
    from yolo_edge.benchmarks.tables import Section

SPLITS = ("test", "val")
GATE_FAILED = 1
WIDTH = 80


def bench(
    models: Annotated[
        Optional[List[Path]],
        typer.Argument(help="Default: the export in export/, and the engines built from it."),
    ] = None,
    data: Annotated[
        Optional[Path], typer.Option(help="A VOC folder, COCO JSON or Ultralytics YAML, for mAP.")
    ] = None,
    split: Annotated[Optional[str], typer.Option(help="Default: test, else val.")] = None,
    images: Annotated[
        Optional[Path],
        typer.Option(
            help="Where the dataset's images are. Alone: unlabelled images to compare on."
        ),
    ] = None,
    reference: Annotated[
        Optional[Path], typer.Option(help="A model or a saved --json result. Default: the export.")
    ] = None,
    max_map_drop: Annotated[
        Optional[float], typer.Option(metavar="POINTS", help="Exit 1 if a model loses more mAP.")
    ] = None,
    frame_size: Annotated[
        str, typer.Option(metavar="WxH", help="The size of the timed frames.")
    ] = "640x480",
    fps: Annotated[
        Optional[float], typer.Option(help="Pace frames like a camera, and count missed deadlines.")
    ] = None,
    device: Annotated[int, typer.Option(min=0, help="The GPU's index.")] = 0,
    json: Annotated[Optional[Path], typer.Option(help="Write the results here.")] = None,
    report: Annotated[Optional[Path], typer.Option(help="Write an HTML report here.")] = None,
) -> None:
    """Measure frame-to-boxes latency, and each engine's parity with its reference."""
    from yolo_edge.benchmarks.accuracy import Data
    from yolo_edge.benchmarks.saved import to_json
    from yolo_edge.benchmarks.suite import Request, run_suite
    from yolo_edge.benchmarks.tables import latency_section, parity_section
    from yolo_edge.data.datasets import read_dataset, read_unlabelled

    size = _parse_size(frame_size)
    if fps is not None and not 0.1 <= fps <= 10_000:
        raise InputError(f"--fps is {fps}; it must be from 0.1 to 10,000.")
    if max_map_drop is not None and not 0 <= max_map_drop <= 100:
        raise InputError(f"--max-map-drop is {max_map_drop}; it must be from 0 to 100 points.")
    if data is None and (max_map_drop is not None or split):
        raise InputError(f"{'--split' if split else '--max-map-drop'} needs labels. Add --data.")
    if reference and not (data or images):
        raise InputError("--reference needs images to compare on. Add --data or --images.")
    models = models or _default_models(with_export=reference is None)
    inputs = [*models, *map(record_path, models), *filter(None, (data, images, reference))]
    if json and report and json.resolve() == report.resolve():
        raise InputError(f"--json and --report are both {json}. Give each its own file.")
    for output in filter(None, (json, report)):
        check_writable(output, *inputs)

    scored = None
    if data is not None:
        scored = Data.of(read_dataset(data, (split,) if split else SPLITS, images), labelled=True)
    elif images is not None:
        scored = Data.of(read_unlabelled(images), labelled=False)
    measured = run_suite(Request(models, scored, reference, max_map_drop, size, fps, device))
    _print(latency_section(measured))
    if (parity := parity_section(measured)) is not None:
        print()
        _print(parity)
    if json is not None:
        write_json(json, to_json(measured))
    if report is not None:
        from yolo_edge.benchmarks.report import write_report

        write_report(report, measured, scored)
    if measured.verdict:
        print(f"\n{textwrap.fill(measured.verdict, WIDTH)}")
    if measured.failures:
        raise typer.Exit(GATE_FAILED)


def _parse_size(text: str) -> Tuple[int, int]:
    match = re.fullmatch(r"(\d{1,9})[xX](\d{1,9})", text)
    if not match:
        raise InputError(f"--frame-size is {text!r}; write it as WIDTHxHEIGHT, such as 640x480.")
    width, height = map(int, match.groups())
    check_size(height, width, COLOR_ORDERS["bgr"])
    return width, height


def _default_models(with_export: bool) -> List[Path]:
    export = only_export()
    engines = engines_built_from(export)
    models = [export, *engines] if with_export or not engines else engines
    plans = [model for model in models if not is_onnx(model)]
    if plans and importlib.util.find_spec("onnxruntime") is None:
        say('Leaving out the float graph: it needs onnxruntime (pip install ".[cpu]").')
        models = plans
    for model in models:
        if model != export:
            say(f"Using {model}")
    return models


def _print(section: "Section") -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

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
        table.add_row(*map(Text, row))
    if section.rows:
        Console().print(table)
    for note in section.notes:
        print(textwrap.fill(note, WIDTH, subsequent_indent="  ", break_on_hyphens=False))
