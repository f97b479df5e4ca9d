import json
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tests.datasets.forms import write_other_forms
from yolo_edge import InputError
from yolo_edge.datasets.layouts import read_dataset
from yolo_edge.demo.dataset import write_split
from yolo_edge.media.images import read_image, upright_size

SPLITS = ("test", "val")
LABELS = "labels/é t/1.txt"


@pytest.fixture
def forms(tmp_path):
    write_split(tmp_path / "VOCdevkit/VOC2007", "test", [1, 2])
    return write_other_forms(tmp_path, tmp_path / "forms")


def boxes_in(path, images=None):
    return [sample.boxes.round(6).tolist() for sample in read_dataset(path, SPLITS, images)]


def edit_coco(forms, edit):
    coco = json.loads((forms / "coco.json").read_text())
    edit(coco)
    (forms / "coco.json").write_text(json.dumps(coco))
    return forms / "coco.json"


def test_the_forms_agree_however_they_were_saved(forms):
    wanted = boxes_in(forms.parent / "VOCdevkit")
    for path in (forms / LABELS, forms / "data.yaml", forms / "coco.json"):
        text = "\ufeff" + path.read_text("utf-8").replace("\n", "\r\n\r\n") + "\r\n"
        path.write_bytes(text.encode())
    assert boxes_in(forms / "coco.json") == boxes_in(forms / "data.yaml") == wanted


def test_paths_start_at_the_file_unless_told_otherwise(forms):
    wanted = boxes_in(forms / "coco.json")
    for name in ("coco.json", "data.yaml"):
        moved = shutil.move(forms / name, forms.parent / name)
        with pytest.raises(InputError, match="--images"):
            boxes_in(moved)
        assert boxes_in(moved, forms) == wanted
    moved.write_text(moved.read_text("utf-8") + "path: forms", encoding="utf-8")
    assert boxes_in(moved) == wanted


def test_two_years_with_the_split_are_not_guessed_between(forms):
    write_split(forms.parent / "VOCdevkit/VOC2012", "test", [3])
    with pytest.raises(InputError, match=r"VOC2007.*VOC2012"):
        boxes_in(forms.parent)


def test_an_image_with_no_label_file_has_no_objects_and_an_outline_gives_its_box(forms):
    (forms / LABELS).unlink()
    (forms / "labels/é t/2.txt").write_text("0 .1 .1 .5 .2 .3 .9")
    assert boxes_in(forms / "data.yaml") == [[], [[40, 30, 200, 270]]]


@pytest.mark.parametrize("suffix", ["JPG", "png", "webp", "tif"])
@pytest.mark.parametrize("orientation", [1, 3, 6, 8])
def test_yolo_labels_are_for_the_upright_image(forms, suffix, orientation):
    (forms / "images/é t/1.png").unlink()
    exif, path = Image.Exif(), forms / f"images/é t/1.{suffix}"
    exif[0x112] = orientation
    Image.new("RGB", (80, 40)).save(path, exif=exif)
    (forms / LABELS).write_text("0 .5 .5 1 1")
    size = (40, 80) if orientation > 4 else (80, 40)
    assert upright_size(path) == read_image(path).shape[1::-1] == size
    assert boxes_in(forms / "data.yaml")[0] == [[0, 0, *size]]


def test_a_cut_jpeg_is_found_before_any_run(forms):
    path = forms / "images/é t/1.png"
    Image.open(path).copy().save(path, "JPEG")
    path.write_bytes(path.read_bytes()[:-500])
    with pytest.raises(InputError, match=r"1\.png cannot be read"):
        boxes_in(forms / "coco.json")


def test_only_a_flag_with_a_mask_is_a_crowd(forms):
    def flag(coco):
        first = {**coco["annotations"][0], "iscrowd": 1}
        coco["annotations"] = [first, {**first, "segmentation": {"counts": []}}]

    sample = read_dataset(edit_coco(forms, flag), SPLITS)[0]
    assert (sample.difficult.tolist(), sample.crowd.tolist()) == ([True, True], [False, True])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (LABELS, "0 120 80 40 40", r"1\.txt, line 1: .* not pixels"),
        (LABELS, "\n4 .5 .5 .1 .1", "line 2: class 4"),
        (LABELS, "0 .5 .5 .1", "4 numbers"),
        (LABELS, "0 .5 .5 .1 nan", "fractions"),
        (LABELS, "0 1 1 1 1", "far outside"),
        ("data.yaml", "val: images", "no `names`"),
        ("data.yaml", "train: images\nextra: images\nnames: [a]", "it has: extra, train"),
        ("data.yaml", "val: labels\nnames: [a]", "holds no images"),
    ],
)
def test_bad_yolo_data_is_named(forms, name, content, message):
    (forms / name).write_text(content)
    with pytest.raises(InputError, match=message):
        boxes_in(forms / "data.yaml")


JUNK = st.recursive(
    st.none() | st.floats() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.just("id"), inner),
    max_leaves=5,
)
FIELDS = (
    "images/id images/file_name images/width categories/id annotations/bbox annotations/iscrowd"
)


@given(st.sampled_from(FIELDS.split()), JUNK)
def test_any_value_in_a_coco_file_is_read_or_refused(forms, field, value):
    section, key = field.split("/")
    clean = (forms / "coco.json").read_text()
    try:
        samples = read_dataset(
            edit_coco(forms, lambda c: c[section][0].update({key: value})), SPLITS
        )
        assert all(np.isfinite(sample.boxes).all() for sample in samples)
    except InputError as error:
        assert "coco.json" in str(error)
    finally:
        (forms / "coco.json").write_text(clean)
