"""The mark on the pictures and videos that `detect --save` draws. No other file is replaced."""

from __future__ import annotations

import os
import struct
from contextlib import suppress
from pathlib import Path

from PIL import ExifTags, Image

from yolo_edge.media.images import IMAGE_FORMATS

MARK = "yolo-edge detect"
EXIF_SUFFIXES = (".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp")

# BMP and PPM have no metadata, and a video's would be copied by whatever converts it. There the
# mark ends the file, inside the element that the format's readers skip.
_TEXT = MARK.encode()
_FREE_BOX = struct.pack(">I4s", 8 + len(_TEXT), b"free")
PADDING_HEADERS = {
    ".mp4": _FREE_BOX,
    ".mov": _FREE_BOX,
    ".avi": struct.pack("<4sI", b"JUNK", len(_TEXT)),
    ".mkv": bytes([0xEC, 0x80 | len(_TEXT)]),  # EBML's Void
}


def exif_mark() -> Image.Exif:
    exif = Image.Exif()
    exif[ExifTags.Base.Software] = MARK
    return exif


def closing_mark(path: Path) -> bytes:
    suffix = path.suffix.lower()
    return b"" if suffix in EXIF_SUFFIXES else PADDING_HEADERS.get(suffix, b"") + _TEXT


def unfinished_mark(video: Path) -> Path:
    """A file that stands in for the mark while a live source is recorded, and after a kill."""
    return video.with_name(f".{video.name}.unfinished")


def is_drawing(path: Path) -> bool:
    if not path.is_file():
        return False
    with suppress(OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        if ending := closing_mark(path):
            with path.open("rb") as file:
                file.seek(max(file.seek(0, os.SEEK_END) - len(ending), 0))
                return file.read() == ending or unfinished_mark(path).exists()
        with Image.open(path, formats=IMAGE_FORMATS) as image:
            return bool(image.getexif().get(ExifTags.Base.Software) == MARK)
    return False
