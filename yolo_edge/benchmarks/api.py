"""`yolo_edge.bench`: its options and their defaults. Importing this is quick."""

from __future__ import annotations

import importlib.util
import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Callable, Iterable

from yolo_edge.artifact.record import is_onnx, record_path
from yolo_edge.artifact.workspace import default_files, only_export, sort_engines
from yolo_edge.benchmarks.results import BenchResult, Gate
from yolo_edge.datasets.class_map import GivenMap, check_against_dataset, parse_class_map
from yolo_edge.datasets.sample import files_of
from yolo_edge.errors import InputError
from yolo_edge.files import PathLike, check_outputs, optional_path
from yolo_edge.progress import reporting, say
from yolo_edge.runtime.frames import parse_size
from yolo_edge.runtime.selection import fraction, number_within
from yolo_edge.staging import write_json

if TYPE_CHECKING:
    from yolo_edge.datasets.image_set import ImageSet

FRAME_SIZE = "640x480"
MIN_AGREEMENT = 0.8  # sound INT8 engines match over 90% of a trained float model's detections
HIGHEST_LIMITS = Gate(100, 1, 100, 1, 1_000_000)._asdict()


def bench(
    models: PathLike | Iterable[PathLike] | None = None,
    *,
    data: PathLike | None = None,
    split: str | None = None,
    images: PathLike | None = None,
    reference: PathLike | None = None,
    map: GivenMap = None,
    conf: float | None = None,
    max_map_drop: float | None = None,
    min_agreement: float | None = None,
    min_map: float | None = None,
    min_recall: float | None = None,
    max_p99: float | None = None,
    frame_size: str | tuple[int, int] = FRAME_SIZE,
    fps: float | None = None,
    device: int = 0,
    json: PathLike | None = None,
    report: PathLike | None = None,
    on_measured: Callable[[BenchResult], object] | None = None,
    verbose: bool = False,
) -> BenchResult:
    """Measure each model's latency, and its parity with its reference.

    A failed gate is a result, with `passed` False. A gate that cannot judge raises `InputError`.

    >>> result = bench(data="dataset", max_map_drop=1)

    Args:
        models: one or several. By default, the export in `export/` and the engines built from it.
        data: a dataset's folder, or a description file in it, to measure mAP on.
        split: by default "test", or else "val", or else the only one.
        images: where the dataset's images are. Without `data`, unlabelled images to compare on.
        reference: a model, or a result saved by `json`. By default, each engine's export.
        map: for a class of the dataset, the models' classes that it stands for, as in
            {"vehicle": ["car", "bus"]}.
        conf: the threshold to measure every model at. By default, each one's own.
        max_map_drop: a gate: the points of mAP that a model may lose against its reference.
        min_agreement: for that gate, the share of detections that must match. By default 0.8.
        min_map, min_recall, max_p99: gates that need no reference: in points, as a fraction, and
            in milliseconds.
        frame_size: of the timed frames, as "WIDTHxHEIGHT" or (width, height).
        fps: pace the frames like a camera, and count missed deadlines.
        device: the GPU's index.
        json: a file to write the results to.
        report: a file to write an HTML report to.
        on_measured: is given the result before any file is written.
        verbose: show progress and remarks on stderr.
    """
    size, class_map = parse_size("--frame-size", frame_size), parse_class_map(map)
    gate = _gate(Gate(max_map_drop, min_agreement, min_map, min_recall, max_p99))
    conf = None if conf is None else fraction("--conf", conf)
    if fps is not None:
        number_within("--fps", fps, 0.1, 10_000)
    labelled = {"--split": split, "--map": class_map or None, "--max-map-drop": max_map_drop}
    for option, value in {**labelled, "--min-map": min_map, "--min-recall": min_recall}.items():
        if data is None and value is not None:
            raise InputError(f"{option} needs labels. Add --data.")
    if reference and not (data or images):
        raise InputError("--reference needs images to compare on. Add --data or --images.")
    from yolo_edge.benchmarks.suite import Request, run_suite

    json_file, report_file, given = (optional_path(path) for path in (json, report, reference))
    dataset, pictures = optional_path(data), optional_path(images)
    with reporting(verbose) as notes:
        named = _paths(models)
        chosen = named or _default_models(with_export=given is None, gate=gate)
        opened = [*chosen, *filter(None, [given])]
        inputs = [*opened, *(record_path(path) for path in opened)]
        inputs += [] if named else default_files()
        check_outputs((json_file, report_file), [*inputs, dataset, pictures])
        scored = _read_images(dataset, split, pictures, (json_file, report_file))
        if scored is not None:
            labels = {name for one in scored.samples for name in (*one.names, *one.classes)}
            check_against_dataset(class_map, labels)
        where = f"{dataset or pictures}{f', split {split}' if split else ''}" if scored else None
        settings = gate, size, fps, device, conf, class_map, where
        result = run_suite(Request(chosen, scored, given, *settings))
    result = replace(result, notes=tuple(notes))
    if on_measured is not None:
        on_measured(result)
    if json_file is not None:
        from yolo_edge.benchmarks.results_json import to_json

        write_json(json_file, to_json(result))
    if report_file is not None:
        from yolo_edge.benchmarks.report import write_report

        write_report(report_file, result, scored)
    if result.verdict and result.verdict.refusal:
        raise InputError(result.verdict.refusal)
    return result


def _gate(given: Gate) -> Gate | None:
    if given.max_map_drop is None and given.min_agreement is not None:
        raise InputError("--min-agreement is judged against a reference. Add --max-map-drop.")
    if given.max_map_drop is not None and given.min_agreement is None:
        given = given._replace(min_agreement=MIN_AGREEMENT)
    limits = {name: limit for name, limit in given._asdict().items() if limit is not None}
    for name, limit in limits.items():
        number_within(f"--{name.replace('_', '-')}", limit, 0, HIGHEST_LIMITS[name])
    return given._replace(**{name: float(x) for name, x in limits.items()}) if limits else None


def _paths(models: PathLike | Iterable[PathLike] | None) -> list[Path]:
    if models is None:
        return []
    paths = [Path(models)] if isinstance(models, (str, os.PathLike)) else list(map(Path, models))
    if not paths:  # a search that found nothing must not stand for the default models
        raise InputError("The list of models is empty. Name one, or leave the list out.")
    return paths


def _read_images(
    data: Path | None, split: str | None, pictures: Path | None, outputs: Iterable[Path | None]
) -> ImageSet | None:
    from yolo_edge.datasets.dataset import SCORING_SPLITS
    from yolo_edge.datasets.image_set import ImageSet
    from yolo_edge.datasets.layouts import open_dataset, read_unlabelled

    if data is not None:
        dataset = open_dataset(data, pictures)
        samples = dataset.read(dataset.choose(split, SCORING_SPLITS))
        check_outputs(outputs, dataset.files(samples))
    elif pictures is not None:
        samples = read_unlabelled(pictures)
        check_outputs(outputs, files_of(samples))
    else:
        return None
    return ImageSet.of(samples, labelled=data is not None)


def _default_models(with_export: bool, gate: Gate | None) -> list[Path]:
    export = only_export()
    engines, left_out = sort_engines(export)
    plans = [engine for engine in engines if not is_onnx(engine)]
    if plans and importlib.util.find_spec("onnxruntime") is None:
        reason = 'it needs onnxruntime (pip install ".[cpu]").'
        if with_export:
            say(f"Leaving out the float graph: {reason}")
        left_out += [f"{engine}: {reason}" for engine in engines if engine not in plans]
        engines, with_export = plans, False
    if gate and left_out:
        raise InputError(
            f"{gate.option} must judge every engine in engines/, unless you name the models, and "
            f"it would leave out {left_out[0]}"
        )
    for reason in left_out:
        say(f"Leaving out {reason}")
    models = [export, *engines] if with_export or not engines else engines
    for model in models:
        if model != export:
            say(f"Using {model}")
    return models
