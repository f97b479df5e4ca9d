"""What `detect` is given to read, and where the drawing of each source goes."""

from __future__ import annotations

from os.path import exists
from pathlib import Path
from typing import Iterable, NamedTuple, Sequence

from yolo_edge.errors import InputError
from yolo_edge.media.folders import files_under
from yolo_edge.media.image_lists import images_among
from yolo_edge.media.images import IMAGE_SUFFIXES, WRITTEN_SUFFIXES, picture_kind
from yolo_edge.media.marks import is_drawing
from yolo_edge.media.stream import FILE, Stream
from yolo_edge.progress import say
from yolo_edge.text import counted, without_secrets


class SourceImage(NamedTuple):
    source: int  # the argument that it came from, counted from 0
    name: Path  # within that source


def sort_sources(
    sources: Sequence[str], save: Path | None
) -> tuple[dict[Path, SourceImage], dict[int, Stream]]:
    images: dict[Path, SourceImage] = {}
    streams = {}
    first_places = {source: index for index, source in reversed(list(enumerate(sources)))}
    for source, index in sorted(first_places.items(), key=lambda item: item[1]):
        path = Path(source)
        stream = Stream.named(source)
        if stream and (stream.kind != FILE or _is_video(path)):
            streams[index] = stream
        elif not exists(source):  # noqa: PTH110  (takes any text, however long)
            raise InputError(
                f"{without_secrets(source)} does not exist. Name an image, a folder, a video or "
                "a camera."
            )
        elif path.is_dir():
            for image in _images_but_drawings(path, save):
                images.setdefault(image, SourceImage(index, image.relative_to(path)))
        else:
            images.setdefault(path, SourceImage(index, Path(path.name)))
    return images, streams


def _is_video(path: Path) -> bool:
    """False for a picture. Any other file is refused."""
    kind, is_named_as_picture = picture_kind(path), path.suffix.lower() in IMAGE_SUFFIXES
    if kind not in (None, "GIF") and is_named_as_picture:
        return False
    from yolo_edge.media.video import is_video  # FFmpeg takes a while to load

    if is_video(path, kind):
        return True
    if kind is None and not is_named_as_picture:
        raise InputError(
            f"{path} gives no frames as a video, and cannot be read as an image. Check its name, "
            "and that it is whole."
        )
    return False


def _images_in(folder: Path) -> list[Path]:
    files = files_under(folder)
    images = images_among(files, folder)
    if others := set(files).difference(images):
        say(
            f"Only pictures are read from {folder}, which leaves out "
            f"{counted(len(others), 'file')}, such as {min(others)}. To read a video, name it "
            "as a source."
        )
    return images


def _images_but_drawings(folder: Path, save: Path | None) -> list[Path]:
    images = _images_in(folder)
    if save is None or folder.resolve() not in (inner := save.resolve()).parents:
        return images
    say(f"Drawings that `detect` saved in {save} are not read as input.")
    originals = [
        path
        for path in images
        if not (inner in (path.parent.resolve() / path.name).parents and is_drawing(path))
    ]
    if not originals:
        raise InputError(f"{folder} holds no images but those drawings. Add some.")
    return originals


def drawing_paths(
    images: dict[Path, SourceImage], streams: dict[int, Stream], folder: Path
) -> dict[Path | int, Path]:
    """By image, and by a stream's index."""
    names: dict[Path | int, Path] = {
        path: name if name.suffix.lower() in WRITTEN_SUFFIXES else Path(f"{name}.png")
        for path, (_, name) in images.items()
    }
    several_live = sum(stream.path is None for stream in streams.values()) > 1
    for index, stream in streams.items():
        numbered = several_live and stream.path is None
        names[index] = Path(f"live-{index}.mkv") if numbered else stream.output_name
    owners: dict[Path, object] = {}
    for key, name in names.items():
        label = streams[key].label if isinstance(key, int) else key
        if name in owners:
            raise InputError(
                f"{owners[name]} and {label} would both be drawn as {folder / name}. "
                "Name the folder above them as the source, or run them one at a time."
            )
        owners[name] = label
    return {key: folder / name for key, name in names.items()}


def check_drawings(paths: Iterable[Path]) -> None:
    for path in paths:
        if path.is_file() and not is_drawing(path):
            raise InputError(
                f"Drawing would replace {path}, which has no mark of being drawn by `detect`. "
                "Choose another folder for --save, or move that file."
            )
