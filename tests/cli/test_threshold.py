"""A model's own threshold, the figures at it, and the gates that need no reference."""

import json
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.cli.test_bench import relabelled
from tests.helpers import assert_refused, write_changed_export
from yolo_edge import Detector, InputError, bench, build
from yolo_edge.artifact.record import Record
from yolo_edge.benchmarks.report_pictures import MOST_MARKS, TAG, free_place
from yolo_edge.datasets.class_map import parse_class_map
from yolo_edge.media.images import read_image

pytestmark = pytest.mark.usefixtures("workspace")

EXPORT, ENGINE = "export/shapes.onnx", Path("engines/shapes.fp32.onnx")


@pytest.fixture(autouse=True)
def one_turn(monkeypatch):
    monkeypatch.setattr("yolo_edge.benchmarks.suite.TURNS", 1)


def saved():
    return json.loads(Path("b.json").read_text())


def test_a_stored_threshold_is_the_default_everywhere(cli, shapes_voc):
    image = shapes_voc / "JPEGImages/500.png"
    faint = write_changed_export("faint.onnx", 0.1)
    assert cli("build", faint, "--conf", 0.03, "-o", ENGINE).status == 0
    assert "--conf 0.03" in Record.of(ENGINE).rebuild_command(ENGINE)
    with Detector(ENGINE) as own, Detector(faint) as usual:
        assert (own.conf, usual.conf, len(usual(read_image(image)))) == (0.03, 0.2, 0)
        assert len(own(read_image(image))) > 0
        own.conf = 0.5
        own.conf = None
        assert own.conf == 0.03
    assert "nothing" not in cli("detect", image, "--model", ENGINE).out
    assert "nothing" in cli("detect", image, "--model", ENGINE, "--conf", 0.2).out
    run = cli("bench", faint, ENGINE, "--data", shapes_voc, "--json", "b.json")
    export, engine = saved()["models"]
    assert export["operating_point"] == {"conf": 0.2, "precision": 0, "recall": 0, "f1": 0}
    assert (engine["operating_point"]["conf"], engine["operating_point"]["f1"] > 0.9) == (
        0.03,
        True,
    )
    assert 0.01 < export["best_conf"] == engine["best_conf"] < 0.1
    assert "faint.onnx works far better with --conf 0.0" in run.out
    assert set(engine["class_operating_points"]) == {"circle", "square", "triangle"}
    assert max(map(len, run.out.splitlines())) <= 80


def test_the_best_threshold_gives_the_f1_that_was_promised(shapes_voc):
    best = bench(data=shapes_voc).models[0].tradeoffs.overall.best
    assert bench(data=shapes_voc, conf=best.conf).models[0].operating_point == best


def test_an_int8_engine_is_checked_whatever_its_threshold(shapes_voc):
    checks = [build(int8=True, calib=shapes_voc, conf=conf).agreement for conf in (None, 0.99)]
    assert checks[0] == checks[1]


@pytest.mark.parametrize("conf", [0.01, 0.8])
def test_agreement_is_at_the_higher_threshold_so_a_saved_reference_serves(cli, shapes_voc, conf):
    cli("bench", "--data", shapes_voc, "--json", "float.json")
    cli("build", "--conf", conf)
    options = "--data", shapes_voc, "--reference", "float.json", "--json", "b.json"
    run = cli("bench", *options, "--max-map-drop", 1)
    assert (run.status, f"at conf {max(conf, 0.2)}" in " ".join(run.out.split())) == (0, True)
    agreement = saved()["models"][0]["agreement"]
    assert (agreement["matched"], agreement["extra"]) == (agreement["wanted"], 0)


def test_gates_of_their_own_judge_an_export_alone(cli, shapes_voc):
    options = "--data", shapes_voc, "--json", "b.json", "--min-map", 50, "--max-p99", 1e5
    run = cli("bench", *options, "--min-recall", 0.5)
    model, gates = saved()["models"][0], saved()["gates"]
    assert [(x["gate"], x["limit"], x["value"], x["passed"]) for x in gates] == [
        ("min_map", 50, model["map"], True),
        ("min_recall", 0.5, model["operating_point"]["recall"], True),
        ("max_p99", 1e5, model["latency_ms"]["p99"], True),
    ]
    assert (run.status, run.out.count(" met"), "at least 50" in run.out) == (0, 3, True)
    run = cli("bench", *options, "--min-recall", 0.5, "--conf", 1)
    assert (run.status, [x["passed"] for x in saved()["gates"]]) == (1, [True, False, True])
    assert cli("bench", "--max-p99", 0).status == 1
    assert cli("bench", write_changed_export("blind.onnx", 0), *options).status == 1


def test_they_judge_every_model_but_a_reference(cli, shapes_voc):
    cli("build")
    blind = write_changed_export("blind.onnx", 0)
    options = "--data", shapes_voc, "--json", "b.json", "--min-map", 50
    assert cli("bench", blind, ENGINE, "--reference", blind, *options).status == 0
    assert [gate["model"] for gate in saved()["gates"]] == [str(ENGINE)]
    assert_refused(cli("bench", EXPORT, "--reference", EXPORT, *options), "--min-map has no model")


def test_mapped_classes_are_scored_as_one(cli, shapes_voc):
    voc = relabelled(shapes_voc, lambda name: "Round" if name == "circle" else "angular")
    mapping = "--map", "round=CIRCLE", "--map", "angular=square, triangle"
    assert cli("bench", "--data", voc, *mapping, "--json", "b.json").status == 0
    (model,) = saved()["models"]
    assert (list(model["classes"]), model["map"] > 95) == (["angular", "round"], True)
    given = {"round": "circle", "angular": ["square", "triangle"]}
    assert bench(data=voc, map=given).models[0].map == model["map"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("bench --min-map 0", "--min-map needs labels"),
        ("bench --min-recall 0.5", "--min-recall needs labels"),
        ("bench --map a=b", "--map needs labels"),
        ("bench --min-recall 80 --data VOC", "from 0 to 1"),
        ("bench --max-p99 nan", "--max-p99"),
        ("bench --conf 20", "--conf"),
        ("build --conf -1", "--conf"),
        ("bench --data VOC --map circle=", "lacks a class name"),
        ("bench --data VOC --map disc=circle", "dataset's classes are"),
        ("bench --data VOC --map circle=square,disc", "--map names disc"),
        ("bench --data VOC --map circle=square --map triangle=square", "to both"),
    ],
)
def test_bad_options(cli, shapes_voc, arguments, message):
    assert_refused(cli(*arguments.replace("VOC", str(shapes_voc)).split()), message)


@given(st.lists(st.text("ab=, ", max_size=8), max_size=3))
def test_any_map_is_read_or_refused(texts):
    try:
        class_map = parse_class_map(texts)
    except InputError:
        return
    olds = [old for group in class_map.values() for old in group]
    assert (len(olds), bool(class_map)) == (len(set(olds) - {""}), bool(texts))
    assert parse_class_map(class_map) == class_map


def test_the_report_can_be_filed(cli, shapes_voc):
    changed = write_changed_export("changed.onnx", 0.1, classes=0)
    options = "--data", shapes_voc, "--json", "b.json", "--report", "r.html", "--min-recall", 0.9
    assert cli("bench", EXPORT, changed, *options).status == 1
    page, result = Path("r.html").read_text("utf-8"), saved()
    facts = [model[key] for model in result["models"] for key in ("sha256", "hardware")]
    for text in (*facts, result["date"], str(shapes_voc), "NOT MET", "threshold (conf)"):
        assert text in page
    assert page.count('class="confusion"') == 2
    assert set(re.findall(r"<li [^>]*>(\w+) [\d.]+, (\w+)", page)) == {("circle", "lost")}


@given(st.tuples(st.integers(50, 4000), st.integers(50, 4000)), st.floats(0, 1), st.floats(0, 1))
def test_tags_never_cover_each_other(size, x, y):
    taken = []
    for _ in range(MOST_MARKS):
        place = free_place([x * size[0], y * size[1], 0, 0], taken, size)
        gaps = [max(abs(place[0] - a), abs(place[1] - b)) for a, b in taken]
        assert min(gaps, default=1e9) > 0.99 * TAG * size[0]
        taken.append(place)
