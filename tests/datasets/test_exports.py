"""Datasets as they come out of each tool's zip, with every file accounted for."""

import json
import shutil
from pathlib import Path

import pytest
from PIL import Image

from benchmarks.gpu_check.cases import DEMO_EXPORT
from tests.datasets.exports import LAYOUTS, NAMES, lines, put, text_files
from tests.helpers import assert_refused
from yolo_edge import Detector, InputError
from yolo_edge.datasets.dataset import SCORING_SPLITS
from yolo_edge.datasets.image_set import ImageSet
from yolo_edge.datasets.layouts import open_dataset, read_dataset
from yolo_edge.demo.dataset import write_split
from yolo_edge.media.images import image_digest, read_image
from yolo_edge.metrics.average_precision import mean_ap
from yolo_edge.metrics.scoring import truths_for
from yolo_edge.progress import reporting


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("originals")
    write_split(folder, "test", range(600, 660))
    write_split(folder, "train", range(700, 703))
    for image in folder.glob("JPEGImages/*"):
        Image.open(image).copy().save(image, "JPEG", quality=40)
    return read_dataset(folder, ["test"]), read_dataset(folder, ["train"])


@pytest.fixture(scope="module")
def map_of(originals):
    with Detector(DEMO_EXPORT, conf=0.001) as detector:
        found = {image_digest(x.image): detector(read_image(x.image)) for x in originals[0]}

    def score(samples):
        detections = [found[image_digest(sample.image)] for sample in samples]
        return mean_ap(detections, truths_for(samples, detector.names)).all_point

    return score


@pytest.fixture
def write(tmp_path, originals):
    """A few samples in a layout."""

    def write_one(name):
        LAYOUTS[name](tmp_path / "set", originals[0][:4], originals[1])
        return tmp_path / "set"

    return write_one


def read(path):
    return read_dataset(path, SCORING_SPLITS)


def notes_on(path):
    with reporting(False) as notes:
        read(path)
    return "\n".join(notes)


@pytest.mark.parametrize("name", LAYOUTS)
def test_every_layout_gives_the_same_map(tmp_path, monkeypatch, originals, map_of, name):
    descriptions = LAYOUTS[name](tmp_path / "set", *originals) or []
    wanted = ImageSet.of(originals[0], True).fingerprint
    assert map_of(read(tmp_path / "set")) == pytest.approx(map_of(originals[0]), abs=1e-9)
    for path in (tmp_path, *descriptions):  # the zip may have had a folder around it
        assert ImageSet.of(read(path), True).fingerprint == wanted, path
    for path in (tmp_path / "set/x", *descriptions):
        monkeypatch.chdir(path.parent)
        assert len(read(Path(path.name if path.exists() else "."))) == 60, path


@pytest.mark.parametrize("name", ["roboflow_coco", "cvat_coco", "roboflow_darknet", "pose"])
def test_the_classes_keep_their_order_with_no_parent(write, name):
    assert list(read(write(name))[0].classes) == NAMES


def test_bench_prints_the_counts(cli, write, originals):
    root = write("label_studio_yolo")
    (root / "labels/601.txt").unlink()
    run = cli("bench", DEMO_EXPORT, "--data", root, "--frame-size", "64x64", "--json", "r.json")
    names = [name for n in (0, 2, 3) for name in originals[0][n].names]
    assert f"4 images, 1 with no labels; {len(names)} objects" in run.err
    assert f"circle {names.count('circle')}" in run.err
    assert json.loads(Path("r.json").read_text())["images"] == 4
    assert_refused(cli("bench", DEMO_EXPORT, "--data", root, "--split", "test"), "it has: default")
    assert_refused(
        cli("bench", DEMO_EXPORT, "--data", root, "--json", root / "classes.txt"), "lost"
    )


@pytest.mark.parametrize(
    ("name", "picture"),
    [
        ("xml_beside", "601.png"),
        ("voc_without_lists", "JPEGImages/601.png"),
        ("roboflow_voc", "valid/601.png"),
        ("ultralytics", "images/val/601.png"),
        ("labelimg_apart", "images/601.png"),
        ("roboflow_darknet", "test/601.png"),
    ],
)
def test_a_label_file_with_no_picture_is_an_error(write, name, picture):
    root = write(name)
    shutil.rmtree(root / "SegmentationClass", ignore_errors=True)
    (root / picture).rename(root / picture.replace("601", "601 (1)"))
    with pytest.raises(InputError, match=r"601\.(xml|txt) holds labels, but no picture"):
        read(root)


def test_a_mask_never_stands_in_for_a_lost_picture(write):
    root = write("voc_without_lists")
    (root / "JPEGImages/601.png").unlink()
    with pytest.raises(InputError, match=r"601\.xml holds labels, but no picture"):
        read(root)


def test_a_list_may_leave_pictures_out_and_they_are_counted(write):
    assert "not in this split: 3 pictures" in notes_on(write("darknet"))


def test_masks_are_counted_and_not_scored(write):
    assert "In no split, and with no labels: 3 pictures" in notes_on(write("voc_without_lists"))


@pytest.mark.parametrize("name", ["ultralytics", "label_studio_yolo"])
def test_links_other_suffixes_and_letter_case_lose_nothing(write, tmp_path, name):
    root = write(name)
    wanted = [sample.boxes.tolist() for sample in read(root)]
    images, labels = (next(root.rglob(f"600.{suffix}")).parent for suffix in ("png", "txt"))
    for folder in (tmp_path / "disk", labels / "day"):
        folder.mkdir()
    (images / "day").symlink_to(tmp_path / "disk")
    (images / "up").symlink_to(root)
    (images / "600.png").rename(images / "day/600.jfif")
    (labels / "600.txt").rename(labels / "day/600.TXT")
    (images / "601.png").rename(images / "601a.jpg_large")
    (labels / "601.txt").rename(labels / "601A.txt")
    (labels / "602.txt").rename(labels / "602.png.txt")
    assert [sample.boxes.tolist() for sample in read(root)] == wanted


def test_two_readings_are_both_named_and_either_can_be_chosen(write, originals):
    root = write("xml_beside")
    text_files(root, originals[0][:2])
    put(root / "classes.txt", lines(NAMES))
    with pytest.raises(InputError, match=r"two ways: as VOC .*600\.xml, or as YOLO .*classes\.txt"):
        read(root)
    labelled = [sum(bool(x.names) for x in read(root / f)) for f in ("600.xml", "classes.txt")]
    assert labelled == [4, 2]


@pytest.mark.parametrize(
    ("name", "file", "copy", "message"),
    [
        ("ultralytics", "set.yaml", "old.yaml", r"two ways: .*old\.yaml.*set\.yaml"),
        ("label_studio_coco", "result.json", "old.json", r"two ways: .*old\.json.*result\.json"),
        ("xml_beside", "600.png", "600.jpg", r"could be for .*600\.jpg or .*600\.png"),
        ("vott", "*/JPEGImages/600.png", "600.jpg", None),
        ("cvat_voc", "*/*/600.png", "600.jpg", r"could be .*600\.jpg or .*600\.png"),
    ],
)
def test_nothing_is_guessed_between(write, name, file, copy, message):
    root = write(name)
    (original,) = root.glob(file)
    shutil.copy(original, original.with_name(copy))
    if message is None:  # its lists give the suffix
        assert len(read(root)) == 4
        return
    with pytest.raises(InputError, match=message):
        read(root)


def test_an_empty_description_is_an_error_and_not_a_split_fewer(write):
    root = write("roboflow_coco")
    put(root / "valid/_annotations.coco.json", "")
    with pytest.raises(InputError, match=r"valid/_annotations\.coco\.json is not valid JSON"):
        read(root)


def test_a_folder_with_vocs_lists_stays_voc(write):
    root = write("devkit")
    put(root / "data.yaml", "val: nowhere\nnames: [a]")
    assert read(root)[0].labels.suffix == ".xml"


def test_yolo_labels_with_no_names_say_what_to_add(write):
    root = write("labelimg_beside")
    (root / "classes.txt").unlink()
    with pytest.raises(InputError, match=r"no class names.*classes\.txt"):
        read(root)


def test_one_split_is_a_default_and_never_stands_for_a_named_one(write):
    dataset = open_dataset(write("cvat_yolo"))
    assert (dataset.choose(None, SCORING_SPLITS).name, dataset.find("val")) == ("train", None)


def test_every_bad_file_is_listed_in_one_run(cli, write):
    root = write("voc_without_lists")
    for name in ("JPEGImages/600.png", "JPEGImages/601.png", "JPEGImages/x.heic"):
        (root / name).unlink(missing_ok=True)
        put(root / name, "not a picture")
    put(root / "Annotations/601.xml", "<annotation>")
    put(root / "Annotations/y.xml", "<annotation/>")
    run = cli("bench", DEMO_EXPORT, "--data", root)
    assert_refused(run, "5 things", "600.png", "601.png", "x.heic", "601.xml", "y.xml")
    assert len(run.err.partition("Error: ")[2].splitlines()) == 6


@pytest.mark.parametrize("encoding", ["gb2312", "shift_jis", "utf-16", "big5", "utf-8"])
def test_xml_is_read_in_the_encoding_that_it_declares(write, encoding):
    path = write("xml_beside") / "600.xml"
    text = path.read_text().replace("<name>", "<!-- x --><name>人")
    path.write_bytes(f'<?xml version="1.0" encoding="{encoding}"?>{text}'.encode(encoding))
    assert read(path.parent)[0].names[0].startswith("人")


def test_xml_reads_no_other_file(write, tmp_path):
    path = write("xml_beside") / "600.xml"
    entity = f'<!DOCTYPE a [<!ENTITY e SYSTEM "{put(tmp_path / "private", "hidden")}">]>'
    path.write_text(entity + path.read_text().replace("<name>", "<name>&e;"))
    with pytest.raises(InputError, match=r"600\.xml cannot be read"):
        read(path.parent)
