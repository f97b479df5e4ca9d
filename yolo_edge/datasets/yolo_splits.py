"""A split that an Ultralytics YAML or Darknet's obj.data gives as folders or lists of pictures."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import lru_cache, partial
from os.path import exists, isfile
from pathlib import Path
from typing import Callable, Iterator, Sequence

from yolo_edge.datasets.pairing import PICTURE_FOLDERS, no_picture, read_labels
from yolo_edge.datasets.sample import Sample
from yolo_edge.datasets.yolo_text import RowFormat, is_label_file, is_text_file, read_rows
from yolo_edge.errors import Faults, InputError
from yolo_edge.media.folders import files_under
from yolo_edge.media.image_lists import images_among, read_list
from yolo_edge.progress import say
from yolo_edge.text import counted


def find_moved(root: Path, text: str, is_there: Callable[[Path], bool] = exists) -> Path | None:
    """A path that was written for another folder, or on another machine, as it is under `root`."""
    return next(filter(is_there, _places(root, text.replace("\\", "/"))), None)


def _places(root: Path, text: str) -> Iterator[Path]:
    yield root / text
    parts = [part for part in text.split("/") if part not in ("", ".")][-32:]
    is_absolute = re.match("(/|[A-Za-z]:)", text) is not None
    folders = ("..", "data", *root.absolute().parts[-4:])  # Roboflow's, CVAT's and Darknet's
    for count, part in enumerate(parts[:-1], 1):
        if not (is_absolute or part in folders):
            return
        # Otherwise a lost test/images would be taken for all of the images.
        if parts[count:] != ["images"] or part in folders:
            yield root.joinpath(*parts[count:])


def read_places(
    description: Path, root: Path, places: Sequence[Path], form: RowFormat, faults: Faults
) -> list[Sample]:
    listings: dict[Path, Path] = {}
    texts: list[Path] = []  # each must be some picture's, as a folder leaves none out
    for place in places:
        if place.is_dir():
            files, mirror = files_under(place), _label_folder(place)
            images = images_among(files, place)
            files += files_under(mirror) if mirror != place and mirror.is_dir() else []
            texts += filter(is_text_file, files)
        else:
            images = read_list(place, faults, partial(find_moved, root, is_there=isfile))
        listings.update(dict.fromkeys(images, place))
    finder = _LabelFinder()
    candidates = {image: finder.files_for(image) for image in listings}
    if listings and not any(candidates.values()):
        first = next(iter(listings))
        raise InputError(
            f"No image in this split of {description} has labels. They belong in files such as "
            f"{_label_folder(first.parent) / first.stem}.txt."
        )
    claimed = {file.absolute() for files in candidates.values() for file in files}
    unclaimed = (file for file in dict.fromkeys(texts) if file.absolute() not in claimed)
    faults.add(*(no_picture(file) for file in unclaimed if is_label_file(file)))
    if spare := [files[1] for files in candidates.values() if len(files) > 1]:
        count = counted(len(spare), "label file")
        say(f"Not used, as labels/ has others for the same pictures: {count}, such as {spare[0]}.")
    read = partial(read_rows, form)
    return [
        replace(read_labels(read, next(iter(files), None), image, faults), listing=listings[image])
        for image, files in candidates.items()
    ]


class _LabelFinder:
    def __init__(self) -> None:
        self._folders_for = lru_cache(None)(self._list_folders)

    def files_for(self, image: Path) -> list[Path]:
        """Its label file in labels/, then the one beside it."""
        names = image.stem, f"/{image.stem.casefold()}", f"/{image.name.casefold()}"
        found = (
            next((files[name] for name in names if name in files), None)
            for files in self._folders_for(image.parent)
        )
        return [file for file in found if file]

    @staticmethod
    def _list_folders(pictures: Path) -> list[dict[str, Path]]:
        listed = []
        for folder in dict.fromkeys([_label_folder(pictures), pictures]):
            files = list(filter(is_text_file, folder.glob("*")))
            folded = {f"/{file.stem.casefold()}": file for file in files}
            listed.append({**folded, **{file.stem: file for file in files}})
        return listed


def _label_folder(pictures: Path) -> Path:
    """The last `images` in the path becomes `labels`. Without one, labels lie beside the images."""
    folder = pictures.absolute()
    for parent in (folder, *folder.parents):
        if parent.name.lower() in PICTURE_FOLDERS:
            spellings = [parent.with_name(name) for name in ("labels", "Labels", "LABELS")]
            return next(filter(exists, spellings), spellings[0]) / folder.relative_to(parent)
    return pictures
