"""Generated scenes written out as a VOC folder."""

from __future__ import annotations

from pathlib import Path
from typing import Sequence

from PIL import Image

from yolo_edge.data.scenes import SHAPE_NAMES, make_scene
from yolo_edge.data.voc import write_annotation

SCENE_SIZE = (400, 300)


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
