"""Reading a checkpoint's tensors without running its code."""

from __future__ import annotations

import pickle
import re
import warnings
import zipfile
from collections import OrderedDict
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file

from yolo_edge.artifact.file_kinds import (
    ZIP,
    holds_tensors,
    is_safetensors,
    read_start,
    refuse_foreign,
)
from yolo_edge.checkpoints.before_zip import load_before_zip
from yolo_edge.errors import ModelError

SAVE_THE_STATE = 'Where it was trained, run torch.save(model.state_dict(), "weights.pt").'


class _Ignored:
    """Takes the place of a value that training scripts store and export has no use for."""

    def __init__(self, *_: object) -> None:
        pass

    def __setstate__(self, _: object) -> None:
        pass


def _ignored(*_: object) -> _Ignored:
    return _Ignored()


def _plain_dict(*_: object) -> dict[object, object]:
    return {}


# The real classes are never imported: a file that names one gets its stand-in.
STAND_INS: dict[Any, tuple[str, ...]] = {
    _Ignored: ("argparse.Namespace", "types.SimpleNamespace", "numpy.ndarray", "numpy.dtype"),
    _ignored: (
        *(
            f"numpy.{core}.multiarray.{name}"
            for core in ("core", "_core")
            for name in ("scalar", "_reconstruct")
        ),
        *(f"pathlib.{home}{kind}Path" for home in ("", "_local.") for kind in ("Posix", "Windows")),
        *(f"builtins.{name}" for name in ("dict", "list", "int", "float")),
        *(f"datetime.{name}" for name in ("date", "datetime", "timedelta")),
    ),
    _plain_dict: ("collections.defaultdict",),
    OrderedDict: (
        *(
            f"{home}.utilities.parsing.AttributeDict"
            for home in ("pytorch_lightning", "lightning.pytorch")
        ),
        *(
            f"{home}.utilities.data.AttributeDict"
            for home in ("lightning_fabric", "lightning.fabric")
        ),
    ),
}


def is_torch_file(path: Path) -> bool:
    """Whether this is a PyTorch or safetensors file. If not, it can only be Darknet's."""
    return holds_tensors(_start_of(path))


def load_tensors(path: Path) -> Any:
    start = _start_of(path)
    stand_ins: list[Any] = [(value, name) for value, names in STAND_INS.items() for name in names]
    try:
        if is_safetensors(start):
            return load_file(path)
        if start.startswith(ZIP):
            _check_archive(path)
        with path.open("rb") as file, warnings.catch_warnings(), torch.serialization.safe_globals(
            stand_ins
        ):
            warnings.simplefilter("ignore")
            if not start.startswith(ZIP):
                return load_before_zip(file)
            return torch.load(file, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise ModelError(f"{path} {_refusal(str(error))}") from error
    except (MemoryError, ModelError):
        raise
    except Exception as error:  # a damaged archive can fail anywhere in the loader
        raise ModelError(f"{path} is cut short or damaged. Copy or download it again.") from error


def _start_of(path: Path) -> bytes:
    refuse_foreign(path)
    if not path.is_file():
        raise ModelError(f"{path} is not a file. Name a Darknet .weights or a PyTorch .pt file.")
    start = read_start(path)
    if not start:
        raise ModelError(f"{path} is empty. Copy or download it again.")
    if path.suffix.lower() in (".engine", ".plan", ".trt") and not holds_tensors(start):
        raise ModelError(
            f"{path} is a TensorRT engine, and `yolo-edge export` takes a checkpoint. To run an "
            "engine that yolo-edge built, use `yolo-edge detect --model`."
        )
    return start


def _check_archive(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        members = {name.rpartition("/")[2] for name in archive.namelist()}
    if "data.pkl" not in members:
        raise ModelError(f"{path} is a zip archive of other files. Name the checkpoint inside it.")
    if "constants.pkl" in members:
        raise ModelError(f"{path} is a TorchScript program, which is code. {SAVE_THE_STATE}")


def _refusal(complaint: str) -> str:
    named = re.search(r"GLOBAL ([\w.]{1,100})", complaint)
    if named is None:
        return f"is damaged, or is a pickle that cannot be read safely. {SAVE_THE_STATE}"
    if named[1].startswith(("ultralytics.", "models.yolo.")):
        return f"is a pickled model of YOLOv3 or later ({named[1]}). yolo-edge takes YOLOv1 only."
    return (
        f"holds a whole module or other Python objects ({named[1]}), and loading them could run "
        f"code. {SAVE_THE_STATE}"
    )
