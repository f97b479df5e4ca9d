"""Reading pictures."""

from __future__ import annotations

import hashlib
import importlib.util
import io
import warnings
from contextlib import suppress
from pathlib import Path
from typing import cast

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps

from yolo_edge.errors import InputError
from yolo_edge.runtime.frames import MAX_FRAME_SIDE, Frame

WRITTEN_SUFFIXES = (".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp")
# Some of these cannot be read. They still count as pictures, so that none is dropped in silence.
IMAGE_SUFFIXES = {*WRITTEN_SUFFIXES, ".avif", ".gif", ".heic", ".heif", ".jfif", ".jp2", ".jxl"}
TEXT_SUFFIXES = {".json", ".txt", ".xml", ".yaml", ".yml"}
IMAGE_FORMATS = (
    *("JPEG", "PNG", "BMP", "PPM", "TIFF", "WEBP", "GIF", "JPEG2000"),
    *(["AVIF"] if importlib.util.find_spec("PIL.AvifImagePlugin") else []),
)
UNREADABLE = (OSError, ValueError, SyntaxError, RuntimeError, Image.DecompressionBombError)
JPEG_END = b"\xff\xd9"

# Pillow remarks on sizes under its limit, and on odd metadata. Images are read on several
# threads, where a temporary filter is not safe.
warnings.filterwarnings("ignore", module=r"PIL\.")


def is_image(path: Path) -> bool:
    """By its suffix, or else by its content."""
    suffix = path.suffix.lower()
    if suffix in IMAGE_SUFFIXES or suffix in TEXT_SUFFIXES:
        return suffix in IMAGE_SUFFIXES
    return picture_kind(path) not in (None, "TIFF")  # as which a camera's raw files start too


def picture_kind(path: Path) -> str | None:
    """Pillow's name for the format that it starts as."""
    with suppress(*UNREADABLE):
        if path.is_file():
            with Image.open(path, formats=IMAGE_FORMATS) as image:
                return image.format
    return None


def read_image(path: Path) -> Frame:
    """The picture as BGR, upright as its EXIF orientation says."""
    image = _load(path)[0]
    rgb = np.asarray(image if image.mode == "RGB" else image.convert("RGB"))  # which would copy
    return cast(Frame, cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))


def upright_size(path: Path) -> tuple[int, int]:
    """The width and height that `read_image` would give. It refuses the same files, and sooner."""
    return _load(path, for_size=True)[1]


def image_digest(path: Path) -> str:
    """Tells one file's content from another's, whatever their names."""
    return hashlib.sha256(path.read_bytes()).hexdigest()[:16]


def _load(path: Path, for_size: bool = False) -> tuple[Image.Image, tuple[int, int]]:
    # Pillow refuses a cut file; JetPack's OpenCV would fill it out with grey.
    try:
        with Image.open(path, formats=IMAGE_FORMATS) as opened:
            image: Image.Image = opened
            size, is_jpeg = image.size, image.format in ("JPEG", "MPO")
            if max(size) > MAX_FRAME_SIDE:
                raise ValueError(f"a side is over {MAX_FRAME_SIDE} pixels")
            if image.mode.startswith(("I", "F")):
                raise ValueError("its grey levels are deeper than 8 bits")
            if for_size:
                image.draft("L", (1, 1))  # a JPEG is read to its end, at an eighth of its size
            try:
                image.load()
            except OSError:
                if not is_jpeg:
                    raise
                image = _unterminated_jpeg(path.read_bytes(), "progressive" in image.info)
            size = size if is_jpeg else image.size
            turned = image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
            if not for_size:
                ImageOps.exif_transpose(image, in_place=True)
            return image, (size[1], size[0]) if turned else size
    except UNREADABLE as error:
        raise InputError(
            f"{path} cannot be read as an image: {error}. Replace, convert or remove it."
        ) from error


def _unterminated_jpeg(content: bytes, is_progressive: bool) -> Image.Image:
    """If only the end marker is missing, what follows the file's last byte changes no pixel."""
    content = content[:-1] if content.endswith(JPEG_END[:1]) else content
    # A progressive file is shown only at its marker. In any other, that would fill the rest grey.
    endings = [bytes([fill]) * 16 + JPEG_END * is_progressive for fill in (0x00, 0x5A, 0xA5)]
    first, *others = (Image.open(io.BytesIO(content + ending)) for ending in endings)
    with suppress(OSError):
        if all(first.tobytes() == other.tobytes() for other in others):
            return first
    raise ValueError("it is cut short or damaged")
