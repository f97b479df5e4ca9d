"""The loops that no library runs fast enough, compiled by numba. They check no bounds.

Their inner loops run along whole rows, with unsigned indices, so that the compiler vectorises them.
"""

from __future__ import annotations

from functools import partial
from typing import Callable, Tuple, TypeVar

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from yolo_edge.errors import require
from yolo_edge.runtime.frames import Frame
from yolo_edge.runtime.resize import WEIGHT_BITS

numba = require("numba", "cpu")

Pixels = NDArray[np.uint32]  # each holds up to four channels
PairTable = NDArray[np.uint16]
Table = NDArray[np.int32]  # from `tap_table`
Offsets = Tuple[int, int, int]  # of R, G and B in a pixel
ByteCanvas = NDArray[np.uint8]
PairCanvas = NDArray[np.uint16]
PixelCanvas = NDArray[np.uint32]

# By annotation. Only a canvas is written to.
NUMBA_TYPES = {
    "bool": numba.boolean,
    "int": numba.intp,
    "Offsets": numba.types.UniTuple(numba.intp, 3),
    "Frame": numba.types.Array(numba.uint8, 2, "C", readonly=True),
    "Pixels": numba.types.Array(numba.uint32, 2, "A", readonly=True),
    "PairTable": numba.types.Array(numba.uint16, 1, "C", readonly=True),
    "Table": numba.types.Array(numba.int32, 2, "C", readonly=True),
    "ByteCanvas": numba.uint8[:, ::1],
    "PairCanvas": numba.uint16[:, ::1],
    "PixelCanvas": numba.uint32[:, ::1],
}

Function = TypeVar("Function", bound=Callable[..., object])

HALF = 1 << (WEIGHT_BITS - 1)
TILE_ROWS = 32  # resized across together; 4K rows of this many fit a core's own cache
WINDOW_BYTES = 56
CACHE_LINE = 64
BLOCK_ROWS = CACHE_LINE // 4  # transposed together, so that they fill whole lines


def _compiled(function: Function) -> Function:
    """Once, at import, so that no frame waits for it."""
    kinds = [kind for name, kind in function.__annotations__.items() if name != "return"]
    compiler = partial(numba.njit, tuple(NUMBA_TYPES[kind] for kind in kinds), nogil=True)
    try:
        compiled: Function = compiler(cache=True)(function)
    except Exception:  # the cache is damaged, or no folder for it can be written
        compiled = compiler()(function)
    return compiled


@_compiled
def _tap(table: Table, row: int, index: int, top: int) -> tuple[np.uintp, np.int32]:
    """A source row, counted from `top`, and its weight. Taps past the last weigh nothing."""
    first, last = table[row, 0], table[row, 1]
    weight = table[row, 2 + index] if first + index <= last else 0
    return np.uintp(min(first + index, last) - top), np.int32(weight)


@_compiled
def _mix_rows(source: Frame, top: int, table: Table, target: ByteCanvas, left: int) -> None:
    """Each row of `target` is a weighted sum of rows of `source`, which begins at row `top`."""
    sums = np.full(source.shape[1], HALF, np.int32)
    for row in range(len(table)):
        count = table[row, 1] - table[row, 0] + 1
        for index in range(0, count, 3):  # three at a time saves most passes over the sums
            a, of_a = _tap(table, row, index, top)
            b, of_b = _tap(table, row, index + 1, top)
            c, of_c = _tap(table, row, index + 2, top)
            if 3 < count <= 5:  # as in 1080 rows, which are too long for a second pass to be cheap
                (d, of_d), (e, of_e) = _tap(table, row, 3, top), _tap(table, row, 4, top)
                for x in range(len(sums)):
                    most = source[a, x] * of_a + source[b, x] * of_b + source[c, x] * of_c
                    rest = source[d, x] * of_d + source[e, x] * of_e
                    target[row, np.uintp(left + x)] = np.int32(HALF + most + rest) >> WEIGHT_BITS
                break
            if index + 3 < count:
                for x in range(len(sums)):
                    sums[x] += source[a, x] * of_a + source[b, x] * of_b + source[c, x] * of_c
            else:
                for x in range(len(sums)):
                    rest = source[a, x] * of_a + source[b, x] * of_b + source[c, x] * of_c
                    target[row, np.uintp(left + x)] = np.int32(sums[x] + rest) >> WEIGHT_BITS
                    sums[x] = HALF


@_compiled
def _read_ahead(frame: Frame, table: Table) -> int:
    """Bring the rows that `table` uses into the cache. Memory is fastest when read in order."""
    total, unread = 0, 0
    for row in range(len(table)):
        for y in range(max(table[row, 0], unread), table[row, 1] + 1):
            for x in range(0, frame.shape[1], CACHE_LINE):
                total += frame[np.uintp(y), np.uintp(x)]
        unread = table[row, 1] + 1
    return total


@_compiled
def _transpose(source: Pixels, rows: int, columns: int, target: PixelCanvas, left: int) -> None:
    in_blocks = rows - rows % BLOCK_ROWS
    for block in range(0, in_blocks, BLOCK_ROWS):
        for x in range(columns):
            for y in range(BLOCK_ROWS):
                target[x, np.uintp(left + block + y)] = source[np.uintp(block + y), x]
    for y in range(in_blocks, rows):
        for x in range(columns):
            target[x, np.uintp(left + y)] = source[np.uintp(y), x]


@_compiled
def _resize_across(
    rows: Frame, channels: int, offsets: Offsets, table: Table, target: PixelCanvas, left: int
) -> None:
    """Transposes a few rows, so that mixing their columns is mixing rows."""
    count, width = len(rows), rows.shape[1] // channels
    lanes = count + -count % BLOCK_ROWS
    columns, mixed = np.empty((width, lanes), np.uint32), np.empty((len(table), lanes), np.uint32)
    # A pixel moves as four bytes, except where those would pass the end of its row.
    wide = max((rows.shape[1] - 4) // channels + 1, 0)
    if wide:
        pixels = as_strided(rows[0, :4].view(np.uint32), (count, wide), (rows.shape[1], channels))
        _transpose(pixels, count, wide, columns, 0)
    column_bytes = columns.view(np.uint8)
    for x in range(wide, width):
        for y in range(count):
            for channel in range(channels):
                column_bytes[x, 4 * y + channel] = rows[y, x * channels + channel]
    _mix_rows(column_bytes, 0, table, mixed.view(np.uint8), 0)
    red, green, blue = 8 * offsets[0], 8 * offsets[1], 8 * offsets[2]
    flat = mixed.ravel()
    for x in range(len(flat)):
        pixel = flat[x]
        flat[x] = pixel >> red & 255 | (pixel >> green & 255) << 8 | (pixel >> blue & 255) << 16
    _transpose(mixed, len(table), count, target, left)


@_compiled
def resize(
    frame: Frame,
    channels: int,
    offsets: Offsets,
    across: Table,
    down: Table,
    down_first: bool,
    canvas: PixelCanvas,
    left: int,
) -> None:
    """Write a row of RGB pixels for each row of `down`, from column `left` of `canvas`."""
    if down_first:
        band = np.empty((TILE_ROWS, frame.shape[1]), np.uint8)
        for top in range(0, len(down), TILE_ROWS):
            part = down[top : top + TILE_ROWS]
            band[0, 0] = _read_ahead(frame, part)  # stored, or the compiler would leave it out
            _mix_rows(frame, 0, part, band, 0)
            _resize_across(band[: len(part)], channels, offsets, across, canvas[top:], left)
    else:
        rows = frame[down[0, 0] : down[-1, 1] + 1]
        narrow = np.empty((len(rows), len(across)), np.uint32)
        for top in range(0, len(rows), TILE_ROWS):
            _resize_across(rows[top : top + TILE_ROWS], channels, offsets, across, narrow[top:], 0)
        _mix_rows(narrow.view(np.uint8), down[0, 0], down, canvas.view(np.uint8), 4 * left)


@_compiled
def gather_windows(rows: Frame, canvas: ByteCanvas) -> None:
    """The 4x4 pixels that each window of a 2x2 pool sees through a 3x3 convolution.

    x86 without VNNI adds neighbouring bytes' products in 16 bits. The weights allow that for red
    beside green, so blue stays beside the spare byte, or beside a row that no filter also reads.
    """
    pixels, pairs, target = rows.view(np.uint32), rows.view(np.uint64), canvas.view(np.uint64)
    upper = np.empty(pixels.shape[1], np.uint32)  # the first row, with the last one's blue
    lower = np.empty(pixels.shape[1], np.uint16)  # the last row's red and green
    upper_pairs, lower_pairs = upper.view(np.uint64), lower.view(np.uint32)
    for y in range(len(canvas)):
        for x in range(len(upper)):
            upper[x] = pixels[2 * y, x] & 0xFFFFFF | pixels[2 * y + 3, x] >> 16 << 24
            lower[x] = pixels[2 * y + 3, x]
        for x in range(canvas.shape[1] // WINDOW_BYTES):
            at, beside = x * (WINDOW_BYTES // 8), np.uintp(x + 1)
            for half in range(2):
                target[y, np.uintp(at + half)] = upper_pairs[np.uintp(x + half)]
                target[y, np.uintp(at + half + 2)] = pairs[2 * y + 1, np.uintp(x + half)]
                target[y, np.uintp(at + half + 4)] = pairs[2 * y + 2, np.uintp(x + half)]
            target[y, np.uintp(at + 6)] = lower_pairs[x] | np.uint64(lower_pairs[beside]) << 32


@_compiled
def pool(
    rows: Frame,
    run: int,
    below: int,
    step: int,
    windows: int,
    table: PairTable,
    canvas: PairCanvas,
    left: int,
) -> None:
    """The largest values in each row's windows, which are `step` bytes apart, through `table`.

    A window is two runs of bytes side by side, and two more that are `below` bytes further on.
    The table and the canvas hold bytes in pairs, which halves the look-ups.
    """
    largest = np.empty(windows * step, np.uint8)
    pairs, half = largest.view(np.uint16), run // 2
    for y in range(len(canvas)):
        row, line = rows[y], canvas[y, left:]
        for x in range(len(largest) - step + run):
            lower = max(row[np.uintp(x + below)], row[np.uintp(x + below + run)])
            largest[x] = max(row[x], row[np.uintp(x + run)], lower)
        for window in range(windows):
            start = window * (step // 2)
            for x in range(half):
                line[np.uintp(window * half + x)] = table[pairs[np.uintp(start + x)]]
