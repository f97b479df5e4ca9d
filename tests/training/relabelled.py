"""Datasets whose classes are not the checkpoint's."""

import re

import numpy as np

from tests.paths import shared
from yolo_edge.demo import dataset
from yolo_edge.media import scenes

GROUPS = {
    "animal": ("bird", "cat", "cow", "dog", "horse", "sheep"),
    "pedestrian": ("person",),
    "vehicle": ("aeroplane", "bicycle", "boat", "bus", "car", "motorbike", "train"),
}
DIAMOND = np.array([[0.5, 0], [1, 0.5], [0.5, 1], [0, 0.5]])


def write_grouped_voc(folder, **splits):
    """The shared photographs in GROUPS. Each split is a shared split's name and a slice of it."""
    voc, group_of = shared("voc"), {old: new for new, olds in GROUPS.items() for old in olds}
    for part in ("Annotations", "ImageSets/Main"):
        (folder / part).mkdir(parents=True)
    (folder / "JPEGImages").symlink_to(voc / "JPEGImages")

    def regrouped(found):
        old = re.search(r"<name>(\w+)</name>", found[0])[1]
        return found[0].replace(f">{old}<", f">{group_of[old]}<") if old in group_of else ""

    for split, (source, part) in splits.items():
        ids = (voc / f"ImageSets/Main/{source}.txt").read_text().split()[part]
        (folder / f"ImageSets/Main/{split}.txt").write_text("\n".join(ids))
        for name in (f"Annotations/{one}.xml" for one in ids):
            text = (voc / name).read_text()
            (folder / name).write_text(re.sub(r"(?s)<object>.*?</object>", regrouped, text))
    return folder


def add_a_fourth_shape(monkeypatch):
    for module in (scenes, dataset):
        monkeypatch.setattr(module, "SHAPE_NAMES", ("circle", "square", "triangle", "diamond"))
    monkeypatch.setattr(scenes, "_OUTLINES", (*scenes._OUTLINES, DIAMOND))
