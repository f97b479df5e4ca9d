"""The same samples in the layout of each labelling tool, as its own exporter writes it.

Each function takes the folder, the samples to score, and others for a second split. It returns the
description files that a user might name in place of the folder.
"""

import json
import os

NAMES = ["triangle", "circle", "square"]  # not the model's order
WIDTH, HEIGHT = 400, 300
LAYOUTS = {}


def layout(write):
    LAYOUTS[write.__name__] = write
    return write


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def lines(items):
    return "".join(f"{item}\n" for item in items)


def pictures(folder, samples):
    folder.mkdir(parents=True, exist_ok=True)
    for sample in samples:
        os.link(sample.image, folder / sample.image.name)


def xml_files(folder, samples):
    for sample in samples:
        put(folder / sample.labels.name, sample.labels.read_text())


def text_files(folder, samples, extra=""):
    for sample in samples:
        rows = [
            f"{NAMES.index(name)} {(a + c) / 2 / WIDTH} {(b + d) / 2 / HEIGHT} "
            f"{(c - a) / WIDTH} {(d - b) / HEIGHT}{extra}"
            for name, (a, b, c, d) in zip(sample.names, sample.boxes.tolist())
        ]
        put(folder / f"{sample.image.stem}.txt", lines(rows))


def coco_file(path, samples, prefix="", parent=None):
    categories = [{"id": 0, "name": parent, "supercategory": "none"}] if parent else []
    categories += [{"id": n, "name": x, "supercategory": parent} for n, x in enumerate(NAMES, 1)]
    images = [{"id": n, "file_name": prefix + x.image.name} for n, x in enumerate(samples)]
    annotations = [
        {"image_id": n, "category_id": NAMES.index(name) + 1, "bbox": [a, b, c - a, d - b]}
        for n, sample in enumerate(samples)
        for name, (a, b, c, d) in zip(sample.names, sample.boxes.tolist())
    ]
    content = {"images": images, "categories": categories, "annotations": annotations}
    return put(path, json.dumps(content))


def listing(path, samples, prefix):
    return put(path, lines(prefix + sample.image.name for sample in samples))


def voc_folders(root, samples, pictures_in="JPEGImages", labels_in="Annotations"):
    pictures(root / pictures_in, samples)
    xml_files(root / labels_in, samples)


@layout
def devkit(root, scored, others):
    year = root / "VOCdevkit/VOC2007"
    voc_folders(year, scored + others)
    put(year / "ImageSets/Main/train.txt", lines(x.image.stem for x in others))
    put(year / "ImageSets/Main/circle_test.txt", lines(f"{x.image.stem} -1" for x in scored))
    return [put(year / "ImageSets/Main/test.txt", lines(x.image.stem for x in scored))]


@layout
def voc_without_lists(root, scored, others):
    voc_folders(root, scored)
    pictures(root / "SegmentationClass", scored[:3])
    return [root / "Annotations" / scored[0].labels.name]


@layout
def xml_beside(root, scored, others):
    voc_folders(root, scored, "", "")
    put(root / "project.xml", "<project/>")


@layout
def xml_in_a_folder_of_any_name(root, scored, others):
    voc_folders(root, scored, "set/pics", "set/annots")


@layout
def one_folder_of_xml_for_split_pictures(root, scored, others):
    voc_folders(root, scored, "images/test", "annotations")
    voc_folders(root, others, "images/train", "annotations")


@layout
def split_xml_for_one_folder_of_pictures(root, scored, others):
    voc_folders(root, scored, "images", "xml/val")
    voc_folders(root, others, "images", "xml/train")


@layout
def splits_inside_folder_names(root, scored, others):
    voc_folders(root, scored, "test_images", "test_labels")
    voc_folders(root, others, "train_images", "train_labels")


@layout
def roboflow_voc(root, scored, others):
    voc_folders(root, scored, "valid", "valid")
    voc_folders(root, others, "train", "train")
    put(root / "README.roboflow.txt", "60 images")


@layout
def vott(root, scored, others):
    root = root / "Project-PascalVOC-export"
    voc_folders(root, scored + others)
    for name in NAMES:
        for split, samples in (("val", scored), ("train", others)):
            flagged = (f"{x.image.name} {1 if name in x.names else -1}" for x in samples)
            put(root / f"ImageSets/Main/{name}_{split}.txt", "\r\n".join(flagged))
    return [put(root / "pascal_label_map.pbtxt", "item {}")]


@layout
def cvat_voc(root, scored, others):
    voc_folders(root, scored, "JPEGImages/day 1", "Annotations/day 1")
    put(root / "ImageSets/Main/default.txt", lines(f"day 1/{x.image.stem}" for x in scored))
    put(root / "ImageSets/Main/background_default.txt", "")
    return [put(root / "labelmap.txt", "# label:color_rgb:parts:actions\nbackground:0,0,0::\n")]


@layout
def ultralytics(root, scored, others, extra="", points=""):
    for split, samples in (("val", scored), ("train", others)):
        pictures(root / "images" / split, samples)
        text_files(root / "labels" / split, samples, points)
    text = f"path: ../datasets/set\ntrain: images/train\nval: images/val\nnames: {NAMES}\n{extra}"
    return [put(root / "set.yaml", text)]


@layout
def pose(root, scored, others):
    return ultralytics(root, scored, others, "kpt_shape: [2, 3]", " 0.1 0.1 2 0 0 0")


@layout
def roboflow_yolo(root, scored, others, start=".."):
    for split, samples in (("valid", scored), ("train", others)):
        pictures(root / split / "images", samples)
        text_files(root / split / "labels", samples)
    splits = {"train": "train", "val": "valid", "test": "test"}
    text = lines(f"{key}: {start}/{name}/images" for key, name in splits.items())
    return [put(root / "data.yaml", f"{text}nc: 3\nnames: {NAMES}\nroboflow:\n  version: 1")]


@layout
def roboflow_yolo_from_another_machine(root, scored, others):
    return roboflow_yolo(root, scored, others, "/content/Shapes-1")


@layout
def roboflow_darknet(root, scored, others):
    for split, samples in (("train", others), ("test", scored)):
        pictures(root / split, samples)
        text_files(root / split, samples)
        names = put(root / split / "_darknet.labels", lines(NAMES))
    put(root / "README.dataset.txt", "# Shapes")
    return [names]


@layout
def cvat_yolo(root, scored, others):
    pictures(root / "obj_train_data", scored)
    text_files(root / "obj_train_data", scored)
    text = "classes = 3\ntrain = data/train.txt\nnames = data/obj.names\nbackup = backup/\n"
    return [
        put(root / "obj.data", text),
        put(root / "obj.names", lines(NAMES)),
        listing(root / "train.txt", scored, "data/obj_train_data/"),
    ]


@layout
def cvat_ultralytics(root, scored, others):
    for split, samples in (("Train", others), ("Validation", scored)):
        pictures(root / "images" / split, samples)
        text_files(root / "labels" / split, samples, " 7")  # a track's number
        last = listing(root / f"{split}.txt", samples, f"data/images/{split}/")
    text = f"Train: Train.txt\nValidation: Validation.txt\nnames: {dict(enumerate(NAMES))}\npath: ."
    return [put(root / "data.yaml", text), last]


@layout
def label_studio_yolo(root, scored, others):
    pictures(root / "images", scored)
    text_files(root / "labels", scored)
    notes = {"categories": [{"id": n, "name": x} for n, x in enumerate(NAMES)], "info": {}}
    return [put(root / "classes.txt", lines(NAMES)), put(root / "notes.json", json.dumps(notes))]


@layout
def labelimg_beside(root, scored, others):
    pictures(root, scored)
    text_files(root, scored)
    return [put(root / "classes.txt", lines(NAMES))]


@layout
def labelimg_apart(root, scored, others):
    pictures(root / "images", scored)
    text_files(root / "labels", scored)
    return [put(root / "labels/classes.txt", lines(NAMES))]


@layout
def darknet(root, scored, others):
    pictures(root / "data/images", scored + others)
    text_files(root / "data/images", scored + others)
    listing(root / "data/a.txt", others, "data/images/")
    listing(root / "data/b.txt", scored, "C:\\darknet\\data\\images\\")
    put(root / "data/obj.names", lines(NAMES))
    text = "classes= 3\ntrain  = data/a.txt\nvalid  = data/b.txt\n#x\nnames = data/obj.names\n"
    return [put(root / "data/obj.data", text)]


@layout
def roboflow_coco(root, scored, others):
    for split, samples in (("train", others), ("valid", scored)):
        pictures(root / split, samples)
        last = coco_file(root / split / "_annotations.coco.json", samples, parent="circle")
    return [last]


@layout
def cvat_coco(root, scored, others):
    pictures(root / "images/Train", others)
    for sample in scored:  # each task numbers its frames from the start
        os.link(others[0].image, root / "images/Train" / sample.image.name)
    coco_file(root / "annotations/instances_Train.json", others)
    pictures(root / "images/Test", scored)
    return [coco_file(root / "annotations/instances_Test.json", scored)]


@layout
def label_studio_coco(root, scored, others, prefix="images/"):
    pictures(root / "images", scored)
    return [coco_file(root / "result.json", scored, prefix)]


@layout
def label_studio_coco_with_its_servers_paths(root, scored, others):
    return label_studio_coco(root, scored, others, "../../label-studio/data/media/upload/3/")


@layout
def coco_itself(root, scored, others):
    pictures(root / "val2017", scored)
    put(root / "annotations/captions_val2017.json", '{"images": [], "annotations": []}')
    return [coco_file(root / "annotations/instances_val2017.json", scored)]
