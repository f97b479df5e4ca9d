"""yolo-edge bench"""

import importlib.util
import re
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, List, Optional, Tuple

import typer
from typing_extensions import Annotated

from yolo_edge.cli.terminal import show
from yolo_edge.cli.workspace import default_files, only_export, sort_engines
from yolo_edge.errors import InputError
from yolo_edge.files import check_outputs
from yolo_edge.progress import say
from yolo_edge.runtime.frames import COLOR_ORDERS, check_size
from yolo_edge.runtime.record import is_onnx, record_path
from yolo_edge.staging import write_json
from yolo_edge.text import printable

if TYPE_CHECKING:
    from yolo_edge.benchmarks.tables import Section

SPLITS = ("test", "val")
GATE_FAILED = 1
MIN_AGREEMENT = 0.8  # sound INT8 engines match 91% to 96% of the float model's detections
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
        Optional[float],
        typer.Option(
            metavar="POINTS",
            help="The gate: exit 1 if a model loses more mAP, disagrees with its reference, "
            "or misses over 1% of its --fps deadlines.",
        ),
    ] = None,
    min_agreement: Annotated[
        Optional[float],
        typer.Option(
            metavar="FRACTION",
            help="With the gate, the share of detections that must match the reference's. "
            f"Default: {MIN_AGREEMENT}.",
        ),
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
    from yolo_edge.benchmarks.results import Gate
    from yolo_edge.benchmarks.saved import to_json
    from yolo_edge.benchmarks.suite import Request, run_suite
    from yolo_edge.benchmarks.tables import latency_section, parity_section
    from yolo_edge.data.dataset import files_of
    from yolo_edge.data.datasets import read_dataset, read_unlabelled

    size = _parse_size(frame_size)
    if fps is not None and not 0.1 <= fps <= 10_000:
        raise InputError(f"--fps is {fps}; it must be from 0.1 to 10,000.")
    if max_map_drop is not None and not 0 <= max_map_drop <= 100:
        raise InputError(f"--max-map-drop is {max_map_drop}; it must be from 0 to 100 points.")
    if min_agreement is not None and max_map_drop is None:
        raise InputError("--min-agreement is a part of the gate. Add --max-map-drop.")
    if min_agreement is not None and not 0 <= min_agreement <= 1:
        raise InputError(f"--min-agreement is {min_agreement}; it must be a fraction from 0 to 1.")
    if data is None and (max_map_drop is not None or split):
        raise InputError(f"{'--split' if split else '--max-map-drop'} needs labels. Add --data.")
    if reference and not (data or images):
        raise InputError("--reference needs images to compare on. Add --data or --images.")
    gate = None
    if max_map_drop is not None:
        gate = Gate(max_map_drop, MIN_AGREEMENT if min_agreement is None else min_agreement)
    chosen_from = [] if models else default_files()
    models = models or _default_models(with_export=reference is None, gated=gate is not None)
    opened = [*models, *filter(None, [reference])]
    inputs = [*opened, *map(record_path, opened), *chosen_from, data, images]
    check_outputs((json, report), inputs)

    samples = []
    if data is not None:
        samples = read_dataset(data, (split,) if split else SPLITS, images)
    elif images is not None:
        samples = read_unlabelled(images)
    check_outputs((json, report), files_of(samples))
    scored = Data.of(samples, labelled=data is not None) if samples else None
    measured = run_suite(Request(models, scored, reference, gate, size, fps, device))
    _print(latency_section(measured))
    if (parity := parity_section(measured)) is not None:
        show("")
        _print(parity)
    if json is not None:
        write_json(json, to_json(measured))
    if report is not None:
        from yolo_edge.benchmarks.report import write_report

        write_report(report, measured, scored)
    if (verdict := measured.verdict) is not None:
        if verdict.refusal:
            raise InputError(verdict.refusal)
        show("")
        _print_wrapped(verdict.text)
        if not verdict.passed:
            raise typer.Exit(GATE_FAILED)


def _parse_size(text: str) -> Tuple[int, int]:
    match = re.fullmatch(r"(\d{1,9})[xX](\d{1,9})", text)
    if not match:
        raise InputError(f"--frame-size is {text!r}; write it as WIDTHxHEIGHT, such as 640x480.")
    width, height = map(int, match.groups())
    check_size(height, width, COLOR_ORDERS["bgr"])
    return width, height


def _default_models(with_export: bool, gated: bool) -> List[Path]:
    export = only_export()
    engines, left_out = sort_engines(export)
    plans = [engine for engine in engines if not is_onnx(engine)]
    if plans and importlib.util.find_spec("onnxruntime") is None:
        reason = 'it needs onnxruntime (pip install ".[cpu]").'
        if with_export:
            say(f"Leaving out the float graph: {reason}")
        left_out += [f"{engine}: {reason}" for engine in engines if engine not in plans]
        engines, with_export = plans, False
    if gated and left_out:
        raise InputError(
            "--max-map-drop must judge every engine in engines/, unless you name the models, and "
            f"it would leave out {left_out[0]}"
        )
    for reason in left_out:
        say(f"Leaving out {reason}")
    models = [export, *engines] if with_export or not engines else engines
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
        table.add_row(*(Text(printable(cell)) for cell in row))
    if section.rows:
        Console().print(table)
    for note in section.notes:
        _print_wrapped(note, indent="  ")


def _print_wrapped(text: str, indent: str = "") -> None:
    show(*textwrap.wrap(printable(text), WIDTH, subsequent_indent=indent, break_on_hyphens=False))
