"""Spec files and lists of names."""

import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from yolo_edge import InputError
from yolo_edge.checkpoints.encoding import Encoding
from yolo_edge.checkpoints.spec_file import KEYS, read_spec
from yolo_edge.datasets.names import read_names

NAMES = "traffic light", "no", "007"
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text("xywhpclases", max_size=7),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner),
    max_leaves=5,
)


@pytest.fixture(scope="module")
def write(tmp_path_factory):
    folder = tmp_path_factory.mktemp("text")

    def write_file(name, text):
        (folder / name).write_bytes(text.encode())
        return folder / name

    return write_file


@pytest.mark.parametrize("save", [str, lambda text: "\ufeff" + text.replace("\n", " \r\n\r\n")])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("voc.names", "traffic light\nno\n007\n"),
        ("a.JSON", '["traffic light", "no", "007"]\n'),
        ("classes.json", '{"007": 2, "traffic light": 0, "no": 1}\n'),
        ("a.json", '{"2": "007", "0": "traffic light", "1": "no"}\n'),
        ("a.yml", "- traffic light\n- no\n- 007\n"),
        ("data.yaml", "nc: 3\nnames:\n  1: no\n  0: traffic light\n  2: 007\n"),
    ],
)
def test_names_in_every_form(write, save, name, text):
    assert read_names(write(name, save(text))) == NAMES


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.txt", "\n", "not a list"),
        ("a.txt", '["a", "b"]', "looks like JSON"),
        ("a.json", '{"a": 1, "b": 2}', "not numbered 0 to 1"),
        ("a.json", '{"a": 0, "a": 1}', "repeated"),
        ("a.yaml", "names: [a, b", "not valid YAML"),
    ],
)
def test_unclear_names_are_refused(write, name, text, message):
    with pytest.raises(InputError, match=message):
        read_names(write(name, text))


def test_a_spec_as_people_write_it(write):
    text = "\ufeffsize: 320\r\n\r\nresize: OpenCV\r\nstd: 1e-2\r\norder: [Classes, p x y w h]\r\n"
    assert read_spec(write("s.yaml", text)) == {
        "size": (320, 320),
        "resize": "opencv",
        "std": (0.01,) * 3,
        "order": ("classes", "pxywh"),
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sigmod: []", "Did you mean `sigmoid`"),
        ("letterbox: true", "grey level"),
        ("order: [xywh, classes]", "once each"),
        ("size: 448\nsize: 224", "line 2"),
        ("std: 0", "positive"),
        ("size: !!python/object/apply:os.getpid []", "not valid YAML"),
        ("", "not a spec"),
    ],
)
def test_an_unclear_spec_is_refused(write, text, message):
    with pytest.raises(InputError, match=message):
        read_spec(write("s.yaml", text))


@given(st.sampled_from([key for key in KEYS if key != "arguments"]), VALUES)
def test_any_value_gives_an_encoding_or_a_message(write, key, value):
    with suppress(InputError):
        settings = read_spec(write("s.json", json.dumps({key: value})))
        encoding = Encoding(**{"resize": "opencv", "order": ("xywhp", "classes"), **settings})
        assert "nan" not in encoding.describe_input() + encoding.describe_output()


@given(st.sampled_from(["a.txt", "a.json", "a.yaml"]), st.text('[]{}:,-"&*!01a \n', max_size=16))
def test_any_text_gives_names_or_a_message(write, name, text):
    with suppress(InputError):
        assert all(name and name == name.strip() for name in read_names(write(name, text)))
