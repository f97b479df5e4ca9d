"""Parity, the gate and the report."""

import json
import re
import shutil
from html.parser import HTMLParser
from pathlib import Path

import pytest

from tests.datasets.forms import write_other_forms
from tests.helpers import assert_refused, write_changed_export
from yolo_edge.benchmarks import suite
from yolo_edge.benchmarks.gate import falls_short
from yolo_edge.graph.storage import load_graph, save_graph
from yolo_edge.metrics.agreement import Agreement

EXPORT = "export/shapes.onnx"
GATE = "--max-map-drop", 1, "--json", "b.json"


@pytest.fixture(autouse=True)
def quick(workspace, monkeypatch):
    monkeypatch.setattr("yolo_edge.benchmarks.suite.TURNS", 1)


def saved(name="b.json"):
    return json.loads(Path(name).read_text())


def write_broken(name="broken.onnx", rename=str):
    graph = load_graph(Path(EXPORT))
    weight = graph.weights["conv7.weight"].copy()
    weight[::2] = 0
    graph.weights["conv7.weight"] = weight
    graph.metadata = {key: rename(value) for key, value in graph.metadata.items()}
    save_graph(graph, Path(name))
    return name


def test_half_a_layer_zeroed_fails_and_a_sound_engine_passes(cli, shapes_voc):
    gate = "--data", shapes_voc, "--max-map-drop", 1, "--json", "b.json"
    cli("build", "--int8")
    run = cli("bench", *gate)
    assert (run.status, saved()["passed"], "PASSED" in run.out) == (0, True, True)
    for models in ([EXPORT, write_broken()], ["broken.onnx", "--reference", EXPORT]):
        run = cli("bench", *models, *gate)
        assert (run.status, saved()["passed"], "FAILED: broken.onnx" in run.out) == (1, False, True)
        change = saved()["models"][-1]["map_change"]
        assert change["low"] <= change["points"] <= change["high"] < -1
        assert max(map(len, run.out.splitlines())) <= 80


def test_a_saved_result_stands_in_for_the_reference_in_any_form_of_the_data(cli, shapes_voc):
    cli("bench", EXPORT, write_broken(), "--data", shapes_voc, "--json", "first.json")
    wanted, forms = saved("first.json")["models"][1], write_other_forms(shapes_voc, Path("forms"))
    Path(EXPORT).unlink()
    for form in ("coco.json", "data.yaml"):
        options = "--data", forms / form, "--reference", "first.json", "--json", "b.json"
        assert cli("bench", "broken.onnx", *options, "--max-map-drop", 1).status == 1
        (found,) = saved()["models"]
        assert found["map"] == pytest.approx(wanted["map"], abs=1e-9)
        for key in ("map_change", "agreement"):
            assert found[key] == pytest.approx(wanted[key], abs=1e-3)
    next(Path("forms/labels").rglob("*.txt")).write_text("0 .5 .5 .1 .1")
    assert_refused(cli("bench", "broken.onnx", *options), "other images or labels")


def test_unlabelled_images_show_agreement_and_overlap_with_calibration(cli, shapes_voc):
    cli("build", "--int8", "--calib", shapes_voc)
    run = cli("bench", "--images", shapes_voc, "--json", "b.json")
    engine = saved()["models"][1]
    assert (engine["map"], engine["calibration_overlap"]) == (None, 20)
    assert engine["agreement"]["matched"] > 0.9 * engine["agreement"]["wanted"] > 20
    assert "calibrated on 20 of these images" in run.out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--max-map-drop 1", "needs labels"),
        ("--max-map-drop 1 --images VOC", "needs labels"),
        ("--max-map-drop 1 --data VOC", "no reference"),
        ("--max-map-drop nan --data VOC", "0 to 100"),
        ("--reference empty.json --data VOC", "not a whole result"),
        ("--reference missing.onnx --data VOC", "missing.onnx"),
        ("--reference other.onnx --data VOC", "differ in their classes"),
        ("--reference empty.json --data VOC --json empty.json", "would be lost"),
        ("--fps 0", "--fps"),
        ("--min-agreement 0.5 --data VOC", "Add --max-map-drop"),
        ("--min-agreement 80 --max-map-drop 1 --data VOC", "from 0 to 1"),
        ("--report export", "is a folder"),
        ("--data export/shapes.onnx", "not a dataset"),
    ],
)
def test_what_cannot_be_judged_is_refused(cli, shapes_voc, arguments, message):
    Path("empty.json").write_text("{}")
    write_broken("other.onnx", lambda text: text.replace('"circle"', '"disc"'))
    assert_refused(cli("bench", *arguments.replace("VOC", str(shapes_voc)).split()), message)


@pytest.mark.parametrize(
    "reference", [EXPORT, "copy.onnx", "resaved.onnx", "float.json", "old.json"]
)
def test_the_reference_alone_passes_no_gate(cli, shapes_voc, reference):
    shutil.copy(EXPORT, "copy.onnx")
    graph = load_graph(Path(EXPORT))
    del graph.metadata["yolo_edge.plan"]
    save_graph(graph, Path("resaved.onnx"))
    cli("bench", "--data", shapes_voc, "--json", "float.json")
    old = saved("float.json")  # as version 0.1.0 wrote it
    del old["models"][0]["sha256"], old["models"][0]["spec"]
    Path("old.json").write_text(json.dumps(old))
    for models in ([], [EXPORT]):
        run = cli("bench", *models, "--data", shapes_voc, "--reference", reference, *GATE)
        assert_refused(run, "no model to judge other than the reference")
        assert "PASSED" not in run.out
        assert not Path("b.json").exists() or saved()["passed"] is False


@pytest.mark.parametrize(
    ("gain", "limit", "message"),
    [(0, 0, "mAP of 0.00"), (1.001, 100, "could not show"), (0.1, 1, "0 detections")],
)
def test_a_reference_that_finds_too_little_passes_no_gate(cli, shapes_voc, gain, limit, message):
    cli("build", write_changed_export("weak.onnx", gain), "-o", "engine.onnx")
    models = "weak.onnx", "engine.onnx", "--data", shapes_voc
    run = cli("bench", *models, *GATE, "--max-map-drop", limit, "--report", "r.html")
    assert_refused(run, "finds too little", message)
    assert (saved()["passed"], "NOT JUDGED" in Path("r.html").read_text("utf-8")) == (False, True)


@pytest.mark.parametrize(("gain", "classes"), [(0.1, slice(None)), (300, slice(None)), (0.1, 1)])
def test_useless_scores_fail_though_their_ranking_is_right(cli, shapes_voc, gain, classes):
    models = EXPORT, write_changed_export("blind.onnx", gain, classes), "--data", shapes_voc
    run = cli("bench", *models, *GATE)
    assert (run.status, "must agree" in saved()["verdict"]) == (1, True)
    assert cli("bench", *models, *GATE, "--min-agreement", 0).status == 0


def test_one_blind_class_fails_though_the_total_agrees(cli, shapes_voc):
    models = EXPORT, write_changed_export("blind.onnx", 0.1, 1), "--data", shapes_voc
    assert cli("bench", *models, *GATE, "--min-agreement", 0.5).status == 1
    assert "square detections" in saved()["verdict"]


@pytest.mark.parametrize(
    ("matched", "wanted", "least", "short"),
    [(7, 10, 0.8, False), (6, 10, 0.8, True), (780, 1000, 0.8, True), (99, 100, 1, True)],
)
def test_agreement_allows_for_chance_on_few_detections(matched, wanted, least, short):
    assert falls_short(Agreement(wanted, matched, 0, 0, 0), least) == short


@pytest.mark.parametrize("reference", [[], ["--reference", "float.json"]])
@pytest.mark.parametrize(("missed", "status"), [((200, 2), 0), ((0, 3), 1)])
def test_deadlines_are_judged_but_not_the_references(
    cli, shapes_voc, monkeypatch, reference, missed, status
):
    def measure(runners, frames, turns, fps):
        timed = real(runners, frames, turns)
        return [one._replace(times=[1.0] * 200, missed=n) for one, n in zip(timed, missed)]

    cli("build", "--int8", "-o", "engine.onnx")
    cli("bench", "--data", shapes_voc, "--json", "float.json")
    real = suite.measure
    monkeypatch.setattr(suite, "measure", measure)
    run = cli("bench", EXPORT, "engine.onnx", *reference, "--data", shapes_voc, *GATE, "--fps", 30)
    assert (run.status, "engine.onnx missed 3 of 200" in saved()["verdict"]) == (status, status)


def test_pacing_stages_and_sensors_are_saved(cli):
    assert "at 500 fps" in cli("bench", "--fps", 500, "--json", "b.json").out
    (model,) = saved()["models"]
    assert 0 <= model["missed_deadlines"] <= saved()["frames"] == 20
    assert model["latency_ms"]["p99"] <= model["latency_ms"]["max"]
    assert list(model["stages_ms"]) == ["preprocess", "network", "decode"]
    assert model["sensors"]["watts"] is None
    assert saved()["system"]["peak_memory_mb"] > 10


def test_the_report_is_offline_has_the_verdict_first_and_keeps_names_as_text(cli, shapes_voc):
    markup = "<b>'&"
    model = write_broken(f"{markup}.onnx", lambda text: text.replace('"circle"', f'"{markup}"'))
    graph = load_graph(Path(EXPORT))
    graph.metadata = load_graph(Path(model)).metadata
    save_graph(graph, Path(EXPORT))
    cli("bench", EXPORT, model, "--data", shapes_voc, "--max-map-drop", 1, "--report", "r.html")
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.append(tag)
    parser.handle_data = lambda text: texts.append(text.strip())
    parser.feed(page := Path("r.html").read_text("utf-8"))
    assert not {"b", "script", "link"} & set(tags)
    assert (tags[tags.index("style") + 1], tags.count("image"), tags.count("polyline")) == (
        "h1",
        6,
        4,
    )
    assert any(t.startswith(f"FAILED: {model} lost more than 1 points of mAP.") for t in texts)
    assert any(text.startswith(f"{markup} 0.") for text in texts)
    assert set(re.findall(r'(?:href|src)="(.)', page)) == {"d"}  # only data:
