"""A trained model as another project might have written it, with a seeded encoding."""

import random
import warnings

import torch
from torch import nn

from yolo_edge.checkpoints.readers import Hints, read_checkpoint
from yolo_edge.checkpoints.resolve import resolve

IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
NORMALISATIONS = (
    (255, (0, 0, 0), (1, 1, 1)),
    (1, (0, 0, 0), (1, 1, 1)),
    (255, *IMAGENET),
    (1, (123, 117, 104), (1, 1, 1)),
    (255, (122.67891434 / 255, 116.66876762 / 255, 104.00698793 / 255), (1, 1, 1)),
    (255, (0.5, 0.5, 0.5), (0.5, 0.5, 0.5)),
)
ORDERS = (
    *("xywhp classes", "classes pxywh", "classes xywhp", "pxywh classes", "xywh p classes"),
    *("classes p xywh", "p xywh classes", "classes yxhw p", "xy wh classes p"),
)


def seeded_spec(seed):
    pick = random.Random(seed).choice
    divide_by, mean, std = pick(NORMALISATIONS)
    color, sizes = pick(["rgb", "bgr"]), pick(["image", "root", "cell", "root_cell", "exp"])
    step = pick([1, -1]) if color == "bgr" else 1
    parts = ["xy", "p", "classes", *["wh"] * (sizes in ("image", "root"))]
    return {
        "color": color,
        "divide_by": divide_by,
        "mean": mean[::step],
        "std": std[::step],
        "layout": pick(["cells", "planes", "blocks"]),
        "order": pick(ORDERS).split(),
        "centres": pick(["cell", "image"]),
        "sizes": sizes,
        "sigmoid": pick([[], parts, [part for part in parts if pick([True, False])]]),
    }


class Disguised(nn.Module):
    def __init__(self, checkpoint, spec, class_order=None, channels_last=False):
        super().__init__()
        self.model, findings = resolve(read_checkpoint(checkpoint, Hints()), {}, None)
        self.true, self.spec, self.channels_last = findings.spec, spec, channels_last
        self.class_order = class_order or list(range(self.true.classes))
        self.eval()

    def full_spec(self):
        true = self.true
        counts = {"side": true.side, "boxes": true.boxes, "size": true.width}
        names = [true.names[index] for index in self.class_order]
        return {**self.spec, **counts, "resize": true.resize, "names": names}

    def forward(self, image):
        spec, side, boxes = self.spec, self.true.side, self.true.boxes
        image = image.permute(0, 3, 1, 2) if self.channels_last else image
        mean, std = (torch.tensor(spec[key]).float().reshape(3, 1, 1) for key in ("mean", "std"))
        image = (image * std + mean) * (spec["divide_by"] / 255)
        cells = self.model(image[:, [2, 1, 0]] if spec["color"] == "bgr" else image)
        cells = cells.reshape(side * side, -1)
        box = cells[:, : 5 * boxes].reshape(-1, boxes, 5)
        sizes = box[..., 2:4] * (side if spec["sizes"].endswith("cell") else 1)
        if spec["sizes"].startswith(("root", "exp")):
            sizes = sizes.sqrt() if spec["sizes"][0] == "r" else (sizes + 1e-4).log()
        parts = {
            "xy": box[..., :2] / (side if spec["centres"] == "image" else 1),
            "wh": sizes,
            "p": box[..., 4:],
            "classes": cells[:, 5 * boxes :][:, self.class_order],
        }
        for part in spec["sigmoid"]:
            share = parts[part].clamp(1e-3, 1 - 1e-3)
            parts[part] = (share / (1 - share)).log()
        fields = torch.cat([parts["xy"], parts["wh"], parts["p"]], 2)
        groups = [
            parts[group]
            if group == "classes"
            else fields[..., ["xywhp".index(field) for field in group]].flatten(1)
            for group in spec["order"]
        ]
        if spec["layout"] == "blocks":
            return torch.cat([group.flatten() for group in groups])[None]
        table = torch.cat(groups, 1)
        return (
            table.T.reshape(1, -1, side, side)
            if spec["layout"] == "planes"
            else table.reshape(1, -1)
        )


def save_onnx(module, path, shape, opset=17, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            module.eval(),
            (torch.zeros(shape),),
            path,
            dynamo=False,
            opset_version=opset,
            input_names=["input"],
            **options,
        )
    return path


def save_disguised(checkpoint, seed, path, class_order=None):
    """The seed also chooses the opset, the channels' place and whether the batch is free."""
    module = Disguised(checkpoint, seeded_spec(seed), class_order, channels_last=seed % 3 == 1)
    side = module.true.width
    shape = (1, side, side, 3) if module.channels_last else (1, 3, side, side)
    axes = {"input": {0: "batch"}} if seed % 2 else None
    save_onnx(module, path, shape, (11, 13, 17, 18, 20)[seed % 5], dynamic_axes=axes)
    return module.full_spec()
