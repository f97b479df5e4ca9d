from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from benchmarks.gpu_check.cases import random_frame
from yolo_edge import InputError
from yolo_edge.media.image_lists import list_images
from yolo_edge.media.images import read_image, upright_size

RGB = random_frame(0, 60, 40)


def touch(*paths):
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()


def test_pictures_are_bgr_and_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(RGB).convert("RGBA").save(tmp_path / "é a.png", exif=exif)
    np.testing.assert_array_equal(read_image(tmp_path / "é a.png"), np.rot90(RGB, -1)[..., ::-1])


def test_cut_foreign_and_deep_pictures_are_refused(tmp_path):
    Image.fromarray(RGB).save(tmp_path / "cut.jpg")
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "cut.jpg").read_bytes()[:-400])
    (tmp_path / "text.jpg").write_text("text")
    Image.fromarray(np.full((4, 4), 9000, np.uint16)).save(tmp_path / "deep.png")
    Image.new("L", (16385, 1)).save(tmp_path / "wide.png")
    for name in ("cut.jpg", "text.jpg", "deep.png", "wide.png"):
        with pytest.raises(InputError, match=name):
            read_image(tmp_path / name)


def test_a_folder_gives_its_pictures_in_any_case_and_no_hidden_ones(tmp_path):
    wanted = [tmp_path / "a.JPG", tmp_path / "sub/b.png"]
    touch(*wanted, tmp_path / "._a.JPG", tmp_path / ".cache/c.png", tmp_path / "notes.txt")
    assert list_images(tmp_path) == wanted


def test_a_lists_paths_are_from_its_folder_or_this_one_but_not_both(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    listing = Path("lists/calib.txt")
    touch(Path("lists/a.jpg"), Path("b.jpg"))
    listing.write_text("a.jpg\nb.jpg\n")
    assert list_images(listing) == [Path("lists/a.jpg"), Path("b.jpg")]
    touch(Path("a.jpg"))
    with pytest.raises(InputError, match=r"line 1.*both"):
        list_images(listing)
    listing.write_text("\nc.jpg\n")
    with pytest.raises(InputError, match=r"line 2.*not a file"):
        list_images(listing)


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"subsampling": 0, "quality": 95}])
@pytest.mark.parametrize("seed", range(4))
def test_a_jpeg_may_lack_its_end_marker_and_nothing_more(tmp_path, options, seed):
    path = tmp_path / "a.jpg"
    Image.fromarray(random_frame(seed, 64, 48)).save(path, **options)
    whole, wanted = path.read_bytes(), read_image(path)
    for missing in (1, 2):
        path.write_bytes(whole[:-missing])
        np.testing.assert_array_equal(read_image(path), wanted)
        assert upright_size(path) == (64, 48)
    for missing in (6, 20, 200, len(whole) // 2):
        path.write_bytes(whole[:-missing])
        for read in (read_image, upright_size):
            with pytest.raises(InputError, match="cut short"):
                read(path)
