import pytest

from tests.helpers import files_under
from yolo_edge import InputError
from yolo_edge.files import read_lines, staged


def test_an_interrupted_write_leaves_the_old_files_and_no_litter(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(KeyboardInterrupt), staged(tmp_path / "a") as scratch:
        scratch.write_text("new")
        scratch.with_name("a.json").write_text("new")
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [tmp_path / "a"]
    assert (tmp_path / "a").read_text() == "old"


def test_companions_move_with_the_file(tmp_path):
    with staged(tmp_path / "new" / "a") as scratch:
        scratch.write_text("1")
        scratch.with_name("a.json").write_text("2")
    assert files_under(tmp_path) == {tmp_path / "new/a": b"1", tmp_path / "new/a.json": b"2"}


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_text_as_people_save_it(tmp_path, ending):
    (tmp_path / "t").write_bytes(f"\ufeffa {ending}{ending}\té".encode())
    assert read_lines(tmp_path / "t") == [(1, "a"), (3, "é")]


def test_other_encodings_and_huge_files_are_refused(tmp_path):
    (tmp_path / "t").write_bytes("abc".encode("utf-16"))
    with pytest.raises(InputError, match="not UTF-8"):
        read_lines(tmp_path / "t")
    with pytest.raises(InputError, match="over the limit"):
        read_lines(tmp_path / "t", max_bytes=4)
