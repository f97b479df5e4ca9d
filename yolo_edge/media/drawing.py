"""Pictures with their detections drawn on."""

from __future__ import annotations

import colorsys
import io
from functools import lru_cache
from pathlib import Path

import numpy as np
from font_source_sans_pro import font_files_ttf
from PIL import Image, ImageDraw, ImageFont

from yolo_edge.media.marks import closing_mark, exif_mark
from yolo_edge.runtime.detections import Detections
from yolo_edge.runtime.frames import Frame
from yolo_edge.staging import staged

GOLDEN_RATIO = 0.618034  # steps of this round the hue circle keep neighbouring classes apart


def save_drawing(frame: Frame, found: Detections, path: Path) -> None:
    """`frame` is BGR; the format follows the suffix of `path`."""
    picture, encoded = Image.fromarray(draw(frame, found)[..., ::-1]), io.BytesIO()
    # In memory first: writing a file itself, Pillow misses a write that a full disk cuts short.
    kind = Image.registered_extensions()[path.suffix.lower()]
    picture.save(encoded, kind, quality=90, compress_level=1, exif=exif_mark())
    with staged(path, sweep=False) as scratch:
        scratch.write_bytes(encoded.getvalue() + closing_mark(path))


def draw(frame: Frame, found: Detections) -> Frame:
    """A copy of the BGR `frame`, with the boxes on it."""
    picture = Image.fromarray(frame)
    pen = ImageDraw.Draw(picture)
    line = max(2, min(picture.size) // 250)
    font = _font(7 * line)
    for box, score, class_id, name in reversed(list(found)):
        hue = class_id * GOLDEN_RATIO % 1
        colour = tuple(round(255 * level) for level in colorsys.hsv_to_rgb(hue, 0.6, 1)[::-1])
        label = f" {name} {score:.2f} "
        width, height = pen.textlength(label, font), 9 * line
        x, y = max(min(box[0], picture.width - width), 0), max(box[1] - height, 0)
        pen.rectangle(box, outline=colour, width=line)
        pen.rectangle((x, y, x + width, y + height), fill=colour)
        pen.text((x, y), label, fill="black", font=font)
    return np.asarray(picture)


@lru_cache(maxsize=8)
def _font(size: int) -> ImageFont.FreeTypeFont:
    """It has Latin, Cyrillic and Greek letters."""
    return ImageFont.truetype(font_files_ttf["SourceSansProSemibold"], size)
