"""Finding and reading pictures."""

from __future__ import annotations

import hashlib
import warnings
from contextlib import contextmanager
from os.path import isfile
from pathlib import Path
from typing import Iterator, cast

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps

from yolo_edge.errors import InputError
from yolo_edge.files import read_lines
from yolo_edge.runtime.frames import MAX_FRAME_SIDE, Frame
from yolo_edge.text import without_secrets

IMAGE_SUFFIXES = (".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp")
IMAGE_FORMATS = ("JPEG", "PNG", "BMP", "PPM", "TIFF", "WEBP")

# Pillow remarks on sizes under its limit, and on odd metadata. Images are read on several
# threads, where a temporary filter is not safe.
warnings.filterwarnings("ignore", module=r"PIL\.")


def is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES


def images_in(folder: Path) -> list[Path]:
    """The pictures in `folder` and below it, hidden ones aside."""
    images = sorted(
        path
        for path in folder.rglob("*")
        if is_image(path) and not any(p.startswith(".") for p in path.relative_to(folder).parts)
    )
    if not images:
        raise InputError(f"{folder} holds no images. Add some ({', '.join(IMAGE_SUFFIXES)}).")
    return images


def list_images(source: Path) -> list[Path]:
    """The pictures in a folder, or those that a text file lists."""
    if source.is_dir():
        return images_in(source)
    if is_image(source) or not source.exists():
        raise InputError(f"{source} is not a folder of images or a list of them. Check the path.")
    images = [_listed(source, number, line) for number, line in read_lines(source)]
    if not images:
        raise InputError(f"{source} lists no images. Give one path a line.")
    return images


def read_image(path: Path) -> Frame:
    """The picture as BGR, upright as its EXIF orientation says."""
    with _opened(path) as image:
        ImageOps.exif_transpose(image, in_place=True)
        rgb = np.asarray(image.convert("RGB"))
    return cast(Frame, cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))


def upright_size(path: Path) -> tuple[int, int]:
    """The width and height that `read_image` would give. It refuses the same files, and sooner."""
    with _opened(path) as image:
        size = image.size
        image.draft("L", (1, 1))  # a JPEG is read to its end, at an eighth of its size
        image.load()
        turned = image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        size = size if image.format in ("JPEG", "MPO") else image.size
        return (size[1], size[0]) if turned else size


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    # Pillow refuses a cut file; JetPack's OpenCV would fill it out with grey.
    try:
        with Image.open(path, formats=IMAGE_FORMATS) as image:
            if max(image.size) > MAX_FRAME_SIDE:
                raise ValueError(f"a side is over {MAX_FRAME_SIDE} pixels")
            if image.mode.startswith(("I", "F")):
                raise ValueError("its grey levels are deeper than 8 bits")
            yield image
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(
            f"{path} cannot be read as an image: {error}. Replace, convert or remove it."
        ) from error


def image_digest(path: Path) -> str:
    """Tells one file's content from another's, whatever their names."""
    return hashlib.sha256(path.read_bytes()).hexdigest()[:16]


def _listed(listing: Path, number: int, line: str) -> Path:
    """Lists are written both from their own folder and from where commands are run."""
    # Unlike Path.is_file, isfile takes any text, however long.
    found = {p.resolve(): p for p in (listing.parent / line, Path(line)) if isfile(p)}  # noqa: PTH113
    if len(found) == 1:
        return next(iter(found.values()))
    problem = "is both beside the list and in the current folder" if found else "is not a file"
    shown = without_secrets(line)[:200]
    raise InputError(f"{listing}, line {number}: {shown!r} {problem}. Give its full path.")
