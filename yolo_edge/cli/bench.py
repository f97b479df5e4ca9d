"""yolo-edge bench"""

import importlib.util
import re
from pathlib import Path
from typing import TYPE_CHECKING, List, Optional, Sequence, Tuple

import typer
from typing_extensions import Annotated

from yolo_edge.cli.workspace import engines_built_from, only_export
from yolo_edge.errors import InputError
from yolo_edge.files import refuse_overwrite, write_json
from yolo_edge.progress import say
from yolo_edge.runtime.frames import COLOR_ORDERS, check_size
from yolo_edge.runtime.record import is_onnx, record_path

if TYPE_CHECKING:
    from yolo_edge.benchmarks.suite import Result


def bench(
    models: Annotated[
        Optional[List[Path]],
        typer.Argument(help="Default: the export in export/, and the engines built from it."),
    ] = None,
    data: Annotated[Optional[Path], typer.Option(help="A VOC folder: also measure mAP.")] = None,
    split: Annotated[str, typer.Option(help="The dataset's split.")] = "test",
    frame_size: Annotated[
        str, typer.Option(metavar="WxH", help="The size of the timed frames.")
    ] = "640x480",
    device: Annotated[int, typer.Option(min=0, help="The GPU's index.")] = 0,
    json: Annotated[Optional[Path], typer.Option(help="Write the results here.")] = None,
) -> None:
    """Measure frame-to-boxes latency and, with labels, mAP."""
    from yolo_edge.benchmarks.suite import TIMED_FRAMES, run_suite
    from yolo_edge.data.voc import read_voc

    size = _parse_size(frame_size)
    samples = [] if data is None else read_voc(data, split)
    models = models or _default_models()
    if json is not None:
        refuse_overwrite(json, *models, *map(record_path, models))
    results = run_suite(models, samples, size, device)
    _print_table(results)
    hardware = "; ".join(dict.fromkeys(result.hardware for result in results))
    print(f"Milliseconds over {TIMED_FRAMES} frames of {size[0]}x{size[1]} on {hardware}.")
    if samples:
        print(f"All-point mAP at IoU 0.5 on {len(samples)} images; change from the float graph.")
    if json is not None:
        settings = {"frame_size": size, "frames": TIMED_FRAMES, "images": len(samples)}
        write_json(json, {**settings, "models": [result.to_dict() for result in results]})


def _parse_size(text: str) -> Tuple[int, int]:
    match = re.fullmatch(r"(\d{1,9})[xX](\d{1,9})", text)
    if not match:
        raise InputError(f"--frame-size is {text!r}; write it as WIDTHxHEIGHT, such as 640x480.")
    width, height = map(int, match.groups())
    check_size(height, width, COLOR_ORDERS["bgr"])
    return width, height


def _default_models() -> List[Path]:
    export = only_export()
    models = [export, *engines_built_from(export)]
    plans = [model for model in models if not is_onnx(model)]
    if plans and importlib.util.find_spec("onnxruntime") is None:
        say('Leaving out the float graph: it needs onnxruntime (pip install ".[cpu]").')
        models = plans
    for model in models:
        if model != export:
            say(f"Using {model}")
    return models


def _print_table(results: "Sequence[Result]") -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    labelled = any(result.accuracy for result in results)
    figures = ["p50", "p90", "p99", *(["mAP", "change"] if labelled else [])]
    table = Table(
        Column("model", overflow="fold"),
        Column("runs as", no_wrap=True),
        *(Column(title, justify="right", no_wrap=True) for title in figures),
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
        collapse_padding=True,
    )
    floats = {r.record.model: r.accuracy for r in results if r.record.source is None}
    for result in results:
        record = result.record
        cells = [f"{record.backend} {record.precision}", *(f"{ms:.2f}" for ms in result.latency)]
        if result.accuracy:
            reference = floats.get(record.model) if record.source else None
            points = result.accuracy.all_point
            cells += [f"{points:.2f}", f"{points - reference.all_point:+.2f}" if reference else ""]
        table.add_row(Text(str(result.path)), *cells)
    Console().print(table)
