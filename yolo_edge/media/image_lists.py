"""Finding pictures: in a folder, or by a text file that lists them."""

from __future__ import annotations

from os.path import isfile
from pathlib import Path
from typing import Callable

from yolo_edge.errors import Faults, InputError
from yolo_edge.files import read_lines
from yolo_edge.media.folders import files_under
from yolo_edge.media.images import is_image
from yolo_edge.progress import say
from yolo_edge.text import without_secrets


def images_in(folder: Path) -> list[Path]:
    """The pictures in `folder` and below it, hidden ones aside."""
    return images_among(files_under(folder), folder)


def images_among(files: list[Path], folder: Path) -> list[Path]:
    images = []
    for path in files:
        if is_image(path):
            images.append(path)
        elif not path.suffix and not path.exists():
            say(f"{path} is a link to nothing, so no images are read from it.")
    if not images:
        raise InputError(f"{folder} holds no images. Add some, such as JPEG or PNG files.")
    return images


def list_images(source: Path) -> list[Path]:
    """The pictures in a folder, or those that a text file lists."""
    if source.is_dir():
        return images_in(source)
    with Faults() as faults:
        return read_list(source, faults)


def read_list(
    listing: Path, faults: Faults, find_moved: Callable[[str], Path | None] = lambda _: None
) -> list[Path]:
    """`find_moved` is asked about each path that leads nowhere."""
    if is_image(listing) or not listing.exists():
        raise InputError(f"{listing} is not a folder of images or a list of them. Check the path.")
    lines, images = read_lines(listing), []
    if not lines:
        raise InputError(f"{listing} lists no images. Give one path a line.")
    for number, line in lines:
        # Lists are written both from their own folder and from where commands are run.
        # Unlike Path.is_file, isfile takes any text, however long.
        found = [path for path in (listing.parent / line, Path(line)) if isfile(path)]  # noqa: PTH113
        if len(found) == 2 and not found[0].samefile(found[1]):
            problem = "is both beside the list and in the current folder"
        elif image := found[-1] if found else find_moved(line):
            images.append(image)
            continue
        else:
            problem = "is not a file"
        shown = without_secrets(line)[:200]
        faults.add(f"{listing}, line {number}: {shown!r} {problem}. Give its full path.")
    return images
