from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from yolo_edge import InputError
from yolo_edge.datasets.layouts import open_dataset, read_dataset
from yolo_edge.datasets.voc import read_annotation, write_annotation
from yolo_edge.demo.dataset import write_split

BOX = "<bndbox><xmin>1</xmin><ymin>2</ymin><xmax>30.5</xmax><ymax>40</ymax></bndbox>"
LABELS = f"""<annotation><size><width>400</width><height>300</height></size>
<object><name> person </name><part><name>hand</name>{BOX.replace("1<", "9<")}</part>{BOX}
<difficult>1</difficult></object></annotation>"""


@pytest.fixture
def voc(tmp_path):
    write_split(tmp_path, "test", [1])
    (tmp_path / "Annotations/1.xml").write_text(LABELS)
    return tmp_path


def test_parts_are_not_objects_and_files_may_be_saved_any_way(voc):
    (voc / "ImageSets/Main/test.txt").write_bytes("\ufeff1\r\n\r\n1\r\n".encode())
    (voc / "JPEGImages/1.png").rename(voc / "JPEGImages/1.PNG")
    (voc / "Annotations/1.xml").write_text(LABELS.replace("object>", "Object>"))
    (sample,) = read_dataset(voc, ["test"])
    assert (sample.names, sample.boxes.tolist()) == (("person",), [[1, 2, 30.5, 40]])
    assert sample.difficult.tolist() == [True]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("Annotations/1.xml", LABELS[:-5], r"1\.xml"),
        ("Annotations/1.xml", LABELS.replace("30.5", "nan"), "xmax is nan"),
        ("Annotations/1.xml", LABELS.replace("30.5", "0"), "ends before it starts"),
        ("Annotations/1.xml", LABELS.replace(" person ", ""), "no name"),
        ("Annotations/1.xml", LABELS.replace("400", "300"), "labels are for"),
        ("Annotations/1.xml", LABELS.replace("30.5", "900"), r"1\.xml: the box .* far outside"),
        ("JPEGImages/1.png", "text", r"1\.png cannot be read"),
        ("ImageSets/Main/test.txt", "\n", "empty"),
        ("ImageSets/Main/test.txt", "1\n2\n", "line 2"),
    ],
)
def test_bad_data_is_named(voc, name, content, message):
    (voc / name).write_text(content)
    with pytest.raises(InputError, match=message):
        read_dataset(voc, ["test"])


def test_a_wrong_split_or_folder(voc):
    with pytest.raises(InputError, match="it has: test"):
        open_dataset(voc).choose("val")
    with pytest.raises(InputError, match="holds no images"):
        read_dataset(voc / "Annotations", ["test"])
    with pytest.raises(InputError, match="holds no labels"):
        read_dataset(voc / "JPEGImages", ["test"])


@given(st.lists(st.tuples(st.text("a<&é\"'", min_size=1), *[st.integers(0, 999)] * 4), max_size=4))
def test_written_labels_read_back(tmp_path, objects):
    names = tuple(name for name, *_ in objects)
    boxes = [[x, y, x + width, y + height] for _, x, y, width, height in objects]
    write_annotation(tmp_path / "a.xml", names, boxes)
    sample = read_annotation(tmp_path / "a.xml", Path())
    assert (sample.names, sample.boxes.tolist()) == (names, boxes)
