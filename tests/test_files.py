import pytest

from yolo_edge import InputError
from yolo_edge.files import read_lines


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
