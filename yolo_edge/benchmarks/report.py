"""A bench as one HTML file that needs no network and no script."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Sequence

import jinja2
import numpy as np

from yolo_edge.benchmarks.report_pictures import TAG, disputed_pictures
from yolo_edge.benchmarks.results import BenchResult, ModelResult
from yolo_edge.benchmarks.tables import (
    Section,
    class_section,
    gate_section,
    latency_section,
    operating_section,
    parity_section,
)
from yolo_edge.datasets.image_set import ImageSet
from yolo_edge.metrics.operating_point import CONFS
from yolo_edge.staging import staged
from yolo_edge.text import printable

TEMPLATE = Path(__file__).with_name("report.html")
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")  # colour-blind safe
LATENCY_BINS = 60


def write_report(path: Path, bench: BenchResult, scored: ImageSet | None) -> None:
    models = bench.everyone
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, finalize=_as_shown
    )
    page = environment.from_string(TEMPLATE.read_text(encoding="utf-8")).render(
        bench=bench,
        colours={model: COLOURS[index % len(COLOURS)] for index, model in enumerate(models)},
        parity=parity_section(bench),
        latency=latency_section(bench),
        histograms=_histograms(bench),
        classes=_classes(models),
        gates=gate_section(bench),
        operating=operating_section(bench),
        class_points={model: class_section(model) for model in models},
        confusions={model: _confusion(model) for model in models},
        confs=CONFS,
        tag_share=TAG,
        disputes={x: list(disputed_pictures(x, scored)) for x in bench.models if scored},
    )
    with staged(path) as scratch:
        scratch.write_text(page, encoding="utf-8")


def _as_shown(value: object) -> object:
    """Macros return markup, whose line breaks are not the user's."""
    return value if hasattr(value, "__html__") else printable(value)


def _histograms(bench: BenchResult) -> dict[str, Any]:
    """On one axis, which reaches the deadline when that is near."""
    times = {result: result.latency.times for result in bench.models if result.latency}
    end = 1.05 * max(map(max, times.values()))
    deadline = 1000 / bench.fps if bench.fps and 1000 / bench.fps < 3 * end else None
    end = max(end, 1.05 * (deadline or 0))
    counts = {r: np.histogram(taken, LATENCY_BINS, (0, end))[0] for r, taken in times.items()}
    # By the root, so that a single slow frame can be seen.
    heights = {result: np.sqrt(found / found.max()).tolist() for result, found in counts.items()}
    return {"end": end, "deadline": deadline, "heights": heights}


def _classes(models: Sequence[ModelResult]) -> list[tuple[str, dict[ModelResult, Any]]]:
    """Each class with every model's AP for it, the largest loss first."""
    classes: dict[str, dict[ModelResult, Any]] = {}
    for model in models:
        if model.evaluation and model.accuracy:
            for index, found in model.accuracy.classes.items():
                classes.setdefault(model.evaluation.names[index], {})[model] = found

    def worst_change(entry: tuple[str, dict[ModelResult, Any]]) -> float:
        aps = entry[1]
        changes = (aps[m].all_point - aps[m.reference].all_point for m in aps if m.reference in aps)
        return float(min(changes, default=0))

    return sorted(classes.items(), key=worst_change)


def _confusion(model: ModelResult) -> Section | None:
    """Without the classes that were neither labelled nor found."""
    if model.evaluation is None or (counts := model.evaluation.confusion) is None:
        return None
    used = np.flatnonzero(counts[:-1].sum(axis=1) + counts[:, :-1].sum(axis=0))
    names = [model.evaluation.names[index] for index in used]
    shown = counts[np.ix_([*used, -1], [*used, -1])].tolist()
    rows = [[name, *row] for name, row in zip([*names, "(no object)"], shown)]
    return Section([*names, "(missed)"], rows, [])
