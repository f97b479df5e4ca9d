"""The demo's weights, and generated scenes written out as a VOC folder."""

from __future__ import annotations

from pathlib import Path
from typing import Sequence

from PIL import Image

from yolo_edge.datasets.voc import write_annotation
from yolo_edge.media.scenes import SHAPE_NAMES, make_scene

SHAPES_CHECKPOINT = Path(__file__).parents[1] / "data" / "shapes.pt"
SCENE_SIZE = (400, 300)
CALIBRATION_SEEDS = range(100, 150)
TEST_SEEDS = range(200, 300)


def write_demo_data(dataset: Path, listing: Path, drawings: Path) -> Path:
    """Write both splits and the list of calibration images. Returns a test picture to show."""
    images = write_split(dataset, "calib", CALIBRATION_SEEDS)
    listing.write_text("".join(f"{image}\n" for image in images), encoding="utf-8")
    picture = write_split(dataset, "test", TEST_SEEDS)[0]
    (drawings / picture.name).unlink(missing_ok=True)  # the demo's own, whether marked or not
    return picture


def write_split(folder: Path, split: str, seeds: Sequence[int]) -> list[Path]:
    """Write one scene per seed, and return the pictures' paths."""
    for part in ("JPEGImages", "Annotations", "ImageSets/Main"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    images = [folder / "JPEGImages" / f"{seed}.png" for seed in seeds]
    for seed, image in zip(seeds, images):
        scene = make_scene(seed, *SCENE_SIZE)
        Image.fromarray(scene.frame[..., ::-1]).save(image, compress_level=0)
        names = [SHAPE_NAMES[class_id] for class_id in scene.class_ids]
        write_annotation(folder / "Annotations" / f"{seed}.xml", names, scene.boxes.tolist())
    listing = "".join(f"{seed}\n" for seed in seeds)
    (folder / "ImageSets" / "Main" / f"{split}.txt").write_text(listing, encoding="utf-8")
    return images
