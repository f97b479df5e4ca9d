"""The same labels in the other two forms."""

import json
import shutil

from yolo_edge.datasets.layouts import read_dataset

NAMES = ["Triangle", "no", "circle", "square"]  # not the model's order, nor its letter case


def write_other_forms(voc, folder):
    """Write coco.json and data.yaml into `folder`, which share the images."""
    coco = {"images": [], "annotations": []}
    coco["categories"] = [{"id": 7 * i + 1, "name": name} for i, name in enumerate(NAMES)]
    for kind in ("images", "labels"):
        (folder / kind / "é t").mkdir(parents=True)
    for number, sample in enumerate(read_dataset(voc, ["test"])):
        shutil.copy(sample.image, folder / "images/é t")
        coco["images"].append({"id": number, "file_name": f"images/é t/{sample.image.name}"})
        lines = []
        for name, (left, top, right, bottom) in zip(sample.names, sample.boxes.tolist()):
            index, size = [n.lower() for n in NAMES].index(name), [right - left, bottom - top]
            box = {"image_id": number, "category_id": 7 * index + 1, "bbox": [left, top, *size]}
            coco["annotations"].append(box)
            centre = (left + right) / 800, (top + bottom) / 600
            lines.append(" ".join(map(str, [index, *centre, size[0] / 400, size[1] / 300])))
        (folder / f"labels/é t/{sample.image.stem}.txt").write_text("\n".join(lines))
    (folder / "coco.json").write_text(json.dumps(coco), encoding="utf-8")
    yaml = f"val: images/é t\ntest:\nnames: [{', '.join(NAMES)}]\n"
    (folder / "data.yaml").write_text(yaml, encoding="utf-8")
    return folder
