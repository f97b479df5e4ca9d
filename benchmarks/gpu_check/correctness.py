"""The runtime, PTX and captured graph against the numpy reference. Each check returns a summary."""

from __future__ import annotations

import itertools
import warnings
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from benchmarks.gpu_check import cases
from benchmarks.gpu_check.stand_in import FixedGridDetector
from yolo_edge import Detections, InferenceError
from yolo_edge.runtime.decode import Thresholds, decode
from yolo_edge.runtime.frames import COLOR_ORDERS
from yolo_edge.runtime.preprocess import crop, float_input
from yolo_edge.runtime.regions import check_region
from yolo_edge.spec import RESIZE_RULES

FRAME_SIZES = ((640, 480), (2, 1), (1280, 720), (54, 37), (448, 448), (3840, 2160), (16384, 3))
# The region starts and ends inside the pairs of pixels that share a colour.
VIEWS = (*((size, None) for size in FRAME_SIZES), ((1280, 720), (301, 75, 1003, 601)))
GRID_SHAPES = ((7, 2, 20), (1, 1, 1), (7, 3, 20), (5, 2, 3), (14, 2, 80))
DEFAULTS = Thresholds(0.2, 0.4, 100)
SETTINGS = (
    DEFAULTS,
    Thresholds(0.001, 0.5, 1 << 20),
    Thresholds(0, 1, 1 << 20),
    Thresholds(1, 0, 5),
)
# OpenCV's 11-bit weights may round the other way.
MOST_GREY_LEVELS = {"pillow": 0, "opencv": 1.01, "darknet": 0.01}


class CheckError(Exception):
    pass


class Skipped(Exception):
    pass


def expect(condition: object, problem: str) -> None:
    if not condition:
        raise CheckError(problem)


def fail_when_capture_fails() -> None:
    """The product only warns. Each process that runs a check must call this."""
    warnings.filterwarnings("error", "CUDA graph capture failed")


def same(first: Detections, second: Detections) -> bool:
    return all(map(np.array_equal, vars(first).values(), vars(second).values()))


def check_preprocessing(device: int) -> str:
    worst, count = dict.fromkeys(RESIZE_RULES, 0.0), 0
    fits = [
        *itertools.product(RESIZE_RULES, [None]),
        *zip(("pillow", "opencv"), cases.LETTERBOXES[1:]),
    ]
    for rule, letterbox in fits:
        spec = cases.make_spec(resize=rule, letterbox=letterbox)
        with FixedGridDetector(spec, cases.typical_grid(0, spec), device=device) as detector:
            for (size, roi), color in itertools.product(VIEWS, COLOR_ORDERS):
                frame, order = cases.random_frame(count, *size, color), COLOR_ORDERS[color]
                detector(frame, color, roi=roi)
                if roi:
                    frame, order = crop(frame, order, check_region(roi, *size))
                wanted = float_input(frame, spec, order)
                levels = 255 * float(np.abs(detector.last_input() - wanted).max())
                expect(
                    levels <= MOST_GREY_LEVELS[rule],
                    f"{rule}, {letterbox}, {color}, {size}, roi {roi}: {levels:.2f} levels",
                )
                worst[rule], count = max(worst[rule], levels), count + 1
    bounds = ", ".join(f"{rule} {levels:.2f}" for rule, levels in worst.items())
    return f"{count} frames; most grey levels off: {bounds}"


def check_decoding(device: int) -> str:
    frame, count = cases.random_frame(0, 64, 45), 0
    for shape, make_grid, settings in itertools.product(GRID_SHAPES, cases.GRID_KINDS, SETTINGS):
        spec = cases.make_spec(*shape, size=32, letterbox=cases.LETTERBOXES[count % 3])
        grid = make_grid(count, spec)
        with FixedGridDetector(spec, grid, device=device, **settings._asdict()) as detector:
            agrees = same(detector(frame), decode(grid, spec, settings, 64, 45))
        expect(agrees, f"{make_grid.__name__} of {shape} at {settings}")
        count += 1
    return f"{count} grids equal to the bit"


def check_non_finite(device: int) -> str:
    spec = cases.make_spec(size=32)
    for value in (np.nan, np.inf, -np.inf):
        grid = cases.typical_grid(0, spec)
        grid.flat[-1] = value
        try:
            FixedGridDetector(spec, grid, device=device).close()
        except InferenceError:
            continue
        raise CheckError(f"{value} in the grid went unnoticed")
    return "NaN and infinity are reported"


def check_threads(device: int, frames: int = 50) -> str:
    """Four threads share one detector while each also makes, uses and closes its own."""
    spec = cases.make_spec(size=64)

    def work(seed: int) -> None:
        width, height = 100 + 50 * seed, 80 + 40 * seed
        grid = cases.typical_grid(seed, spec)
        with FixedGridDetector(spec, grid, device=device, wait="sleep") as own:
            frame = own.new_frame(height, width)
            for _ in range(frames):
                for detector, its_grid in ((own, grid), (shared, shared_grid)):
                    wanted = decode(its_grid, spec, DEFAULTS, width, height)
                    expect(same(detector(frame), wanted), f"thread {seed} got other boxes")

    shared_grid = cases.typical_grid(9, spec)
    with FixedGridDetector(spec, shared_grid, device=device) as shared, ThreadPoolExecutor(
        4
    ) as pool:
        list(pool.map(work, range(4)))
    return f"4 threads, 5 detectors, {8 * frames} frames"


def check_beside_torch(device: int) -> str:
    torch = cuda_torch()
    matrix = torch.randint(0, 4, (512, 512), device=f"cuda:{device}").float()
    wanted = (matrix.cpu() @ matrix.cpu()).sum()
    with ThreadPoolExecutor(1) as pool:
        detectors, products = pool.submit(check_threads, device), 0
        while not detectors.done():
            expect((matrix @ matrix).cpu().sum() == wanted, "torch's product changed")
            products += 1
    return f"{detectors.result()}, during {products} torch products"


def check_frames_on_the_gpu(device: int) -> str:
    """A torch tensor, cropped so that its rows are padded, through `submit`."""
    torch, spec = cuda_torch(), cases.make_spec()
    frame = cases.random_frame(0, 700, 480)
    with FixedGridDetector(spec, cases.typical_grid(0, spec), device=device) as detector:
        found, wanted = detector(frame[:, 31:671]), detector.last_input()
        detector(frame)
        pending = detector.submit(torch.from_numpy(frame).to(f"cuda:{device}")[:, 31:671])
        expect(list(pending.result()) == list(found), "a submitted frame gives other boxes")
        expect(np.array_equal(detector.last_input(), wanted), "a tensor gives another input")
    return "a cropped torch tensor equals its numpy array"


def cuda_torch() -> Any:
    try:
        import torch
    except ImportError:
        raise Skipped("torch is not installed") from None
    if not torch.cuda.is_available():
        raise Skipped("this torch has no CUDA")
    return torch
