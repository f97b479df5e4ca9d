"""Pictures with their detections drawn on."""

from __future__ import annotations

import colorsys
import io
import math
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
from font_source_sans_pro import font_files_ttf
from PIL import Image, ImageDraw, ImageFont

from yolo_edge.errors import FrameError
from yolo_edge.media.marks import closing_mark, exif_mark
from yolo_edge.runtime.detections import Detections
from yolo_edge.runtime.frames import DeviceFrame, Frame, check_frame
from yolo_edge.runtime.preprocess import converted
from yolo_edge.staging import staged

GOLDEN_RATIO = 0.618034  # steps of this round the hue circle keep neighbouring classes apart


def save_drawing(frame: Frame, found: Detections, path: Path) -> None:
    """`frame` is BGR; the format follows the suffix of `path`."""
    picture, encoded = (
        Image.fromarray(cv2.cvtColor(draw(frame, found), cv2.COLOR_BGR2RGB)),
        io.BytesIO(),
    )
    # In memory first: writing a file itself, Pillow misses a write that a full disk cuts short.
    kind = Image.registered_extensions()[path.suffix.lower()]
    picture.save(encoded, kind, quality=90, compress_level=1, exif=exif_mark())
    with staged(path, sweep=False) as scratch:
        scratch.write_bytes(encoded.getvalue() + closing_mark(path))


def draw(frame: Frame, detections: Detections, color: str = "bgr") -> Frame:
    """A BGR copy of the frame with the boxes on it, as `detect --save` writes it."""
    picture = _to_bgr(frame, color)
    height, width = picture.shape[:2]
    line = max(2, min(width, height) // 250)
    for box, score, class_id, name in reversed(list(detections)):
        hue = class_id * GOLDEN_RATIO % 1
        colour = tuple(round(255 * level) for level in colorsys.hsv_to_rgb(hue, 0.6, 1)[::-1])
        left, top, right, bottom = (max(int(value), 0) for value in box)
        inside = picture[top : bottom + 1, left : right + 1]
        inside[:line] = inside[-line:] = colour
        inside[:, :line] = inside[:, -line:] = colour
        label = _label(f" {name} {score:.2f} ", colour, line)
        x, y = max(min(left, width - label.shape[1]), 0), max(top - len(label), 0)
        place = picture[y : y + len(label), x : x + label.shape[1]]
        place[:] = label[: len(place), : place.shape[1]]
    return picture


def _to_bgr(frame: Frame, color: str) -> Frame:
    checked, order = check_frame(frame, color)
    if isinstance(checked, DeviceFrame):
        raise FrameError("A frame on the GPU cannot be drawn on. Copy it to a numpy array first.")
    picture = converted(checked, order, "bgr")
    return picture.copy() if picture is checked else picture


@lru_cache(maxsize=256)
def _label(text: str, colour: tuple[int, ...], line: int) -> Frame:
    font = _font(7 * line)
    label = Image.new("RGB", (math.ceil(font.getlength(text)), 9 * line), colour)
    ImageDraw.Draw(label).text((0, 0), text, fill="black", font=font)
    return np.asarray(label)


@lru_cache(maxsize=8)
def _font(size: int) -> ImageFont.FreeTypeFont:
    """It has Latin, Cyrillic and Greek letters."""
    return ImageFont.truetype(font_files_ttf["SourceSansProSemibold"], size)
