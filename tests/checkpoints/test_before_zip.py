import argparse
import io
import pickle
from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from yolo_edge import ModelError
from yolo_edge.checkpoints.loading import load_tensors

NUMBERS = torch.arange(24.0)
STATE = {
    "whole": NUMBERS,
    "shares its storage": NUMBERS.reshape(4, 6)[1:, ::2].T,
    "half": NUMBERS.half(),
    "count": torch.tensor(7),
    "empty": torch.ones(0, 3),
    "parameter": torch.nn.Parameter(torch.ones(2)),
}


def saved(content):
    torch.save(content, buffer := io.BytesIO(), _use_new_zipfile_serialization=False)
    return buffer.getvalue()


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("old") / "old.pt"
    return lambda content: (path.write_bytes(content), load_tensors(path))[1]


@pytest.mark.parametrize("place", [b"X\3\0\0\0cpu", b"X\6\0\0\0cuda:1", b"U\6cuda:0"])
def test_every_tensor_comes_back(load, place):
    """The last spelling is Python 2's."""
    content = saved({"state": STATE, "options": argparse.Namespace(data=Path("voc"))})
    assert b"X\3\0\0\0cpu" in content
    torch.testing.assert_close(
        load(content.replace(b"X\3\0\0\0cpu", place))["state"], STATE, rtol=0, atol=0
    )


def test_a_storage_may_be_a_view_of_another(load):
    content, count, view = saved(NUMBERS[:4]), b"K\x18N", b"K\x18U\1vK\5K\6\x87"
    assert content.count(count) == 1
    assert load(content.replace(count, view)).tolist() == [5, 6, 7, 8]


@given(st.integers(1, len(saved(STATE)) - 100))
def test_a_file_that_is_cut_short_is_refused(load, missing):
    with pytest.raises(ModelError):
        load(saved(STATE)[:-missing])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"K\x18N", b"\x8a\6\0\0\0\0\0\1N"),
        (b"K\x18N", b"K\x17N"),
        (b"K\0K\x18\x85", b"K\0K\x19\x85"),
    ],
    ids=["a storage of terabytes", "a storage of another size", "a tensor past its storage"],
)
def test_false_sizes_are_refused(load, old, new):
    content = saved(NUMBERS)
    assert content.count(old) == 1
    with pytest.raises(ModelError, match="damaged"):
        load(content.replace(old, new))


@pytest.mark.parametrize("write", [saved, lambda content: pickle.dumps(content, 2)])
def test_its_code_is_not_run(load, tmp_path, write):
    class MakesAFolder:
        def __reduce__(self):
            return Path.mkdir, (tmp_path / "made",)

    with pytest.raises(ModelError, match="could run code"):
        load(write({"model": MakesAFolder()}))
    assert not (tmp_path / "made").exists()
