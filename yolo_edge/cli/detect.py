"""yolo-edge detect"""

from collections import Counter
from pathlib import Path
from typing import Any, Dict, List, Optional, Sequence

import typer
from typing_extensions import Annotated

from yolo_edge.cli.workspace import only_engine
from yolo_edge.errors import InputError
from yolo_edge.files import refuse_overwrite, write_json
from yolo_edge.runtime.detections import Detections
from yolo_edge.runtime.detector import DEFAULT_CONF, DEFAULT_IOU, Detector
from yolo_edge.runtime.record import record_path


def detect(
    sources: Annotated[List[Path], typer.Argument(help="Images, and folders of them.")],
    model: Annotated[
        Optional[Path], typer.Option(help="An engine or export. Default: the one in engines/.")
    ] = None,
    conf: Annotated[float, typer.Option(help="Keep scores above this.")] = DEFAULT_CONF,
    iou: Annotated[float, typer.Option(help="NMS overlap limit; 1 is no NMS.")] = DEFAULT_IOU,
    json: Annotated[Optional[Path], typer.Option(help="Write the detections here.")] = None,
    save: Annotated[Optional[Path], typer.Option(help="Draw pictures into this folder.")] = None,
) -> None:
    """Find objects in images."""
    from yolo_edge.data.drawing import save_drawing
    from yolo_edge.data.images import read_image

    images = _images(sources, save)
    drawings = {} if save is None else _drawing_paths(images, save)
    model = model or only_engine()
    if json is not None:
        refuse_overwrite(json, model, record_path(model), *images)
    results = []
    with Detector(model, conf=conf, iou=iou, max_detections=None) as detector:
        for image in images:
            frame = read_image(image)
            found = detector(frame)
            counts = Counter(detector.names[class_id] for class_id in found.class_ids)
            print(f"{image}: {', '.join(f'{n} {name}' for name, n in counts.items()) or 'nothing'}")
            if json is not None:
                size = {"width": frame.shape[1], "height": frame.shape[0]}
                rows = _rows(found, detector.names)
                results.append({"path": str(image), **size, "detections": rows})
            if drawings:
                save_drawing(frame, found, detector.names, drawings[image])
    if json is not None:
        write_json(json, {"model": str(model), "images": results})


def _images(sources: Sequence[Path], save: Optional[Path]) -> Dict[Path, Path]:
    """Each image, with its name within its source. Earlier drawings there are left out."""
    from yolo_edge.data.images import images_in

    images = {}
    for source in sources:
        if source.is_dir():
            inner = save.resolve() if save and source.resolve() in save.resolve().parents else None
            paths = (path for path in images_in(source) if inner not in path.resolve().parents)
            images.update({path: path.relative_to(source) for path in paths})
        elif source.is_file():
            images[source] = Path(source.name)
        else:
            raise InputError(f"{source} does not exist. Name an image or a folder of images.")
    return images


def _drawing_paths(images: Dict[Path, Path], folder: Path) -> Dict[Path, Path]:
    from yolo_edge.data.images import is_image

    originals = {image.resolve() for image in images}
    owners: Dict[Path, Path] = {}
    for image, name in images.items():
        path = folder / (name if is_image(name) else f"{name}.png")
        if path.resolve() in originals:
            raise InputError(f"Drawing would replace {path}. Choose another folder for --save.")
        if owners.setdefault(path, image) != image:
            raise InputError(
                f"{owners[path]} and {image} would both be drawn as {path}. "
                "Name the folder above them as the source, or run them one at a time."
            )
    return {image: path for path, image in owners.items()}


def _rows(found: Detections, names: Sequence[str]) -> List[Dict[str, Any]]:
    columns = found.boxes.tolist(), found.scores.tolist(), found.class_ids.tolist()
    return [
        {"box": box, "score": score, "class_id": class_id, "name": names[class_id]}
        for box, score, class_id in zip(*columns)
    ]
