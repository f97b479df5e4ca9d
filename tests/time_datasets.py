"""Time the reading of datasets of 10,000 and 100,000 images, in each kind of layout.

Usage: python -m tests.time_datasets

It is a measurement and no test. It lives here because it uses the tests' layouts.
"""

import shutil
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from PIL import Image

from tests.datasets.exports import HEIGHT, LAYOUTS, WIDTH
from yolo_edge.datasets.dataset import SCORING_SPLITS
from yolo_edge.datasets.layouts import read_dataset
from yolo_edge.demo.dataset import write_split

KINDS = ("devkit", "ultralytics", "label_studio_yolo", "roboflow_coco")
COUNTS = 10_000, 100_000


def copies(folder, count):
    write_split(folder, "test", [0])
    (sample,) = read_dataset(folder, ["test"])
    Image.new("RGB", (WIDTH, HEIGHT)).save(sample.image, "JPEG")
    for number in range(count):
        yield replace(
            sample,
            image=shutil.copy(sample.image, folder / f"copy{number}.jpg"),
            labels=shutil.copy(sample.labels, folder / f"copy{number}.xml"),
        )


def seconds_to_read(kind, root, samples):
    LAYOUTS[kind](root, samples[1:], samples[:1])
    start = time.perf_counter()
    assert len(read_dataset(root, SCORING_SPLITS)) == len(samples) - 1
    return time.perf_counter() - start


def main():
    with tempfile.TemporaryDirectory() as folder:
        samples = list(copies(Path(folder, "originals"), max(COUNTS) + 1))
        for kind in KINDS:
            times = (
                seconds_to_read(kind, Path(folder, f"{kind}{count}"), samples[: count + 1])
                for count in COUNTS
            )
            print(kind, *(f"{seconds:.1f} s" for seconds in times), flush=True)


if __name__ == "__main__":
    main()
