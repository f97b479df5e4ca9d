"""Telling what a file is from its content, and reading its tensors without running its code."""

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

from yolo_edge.errors import ModelError

ZIP = b"PK\x03\x04"
PICKLES = tuple(bytes([0x80, protocol]) for protocol in range(2, 6))  # torch before 1.6
NOT_WEIGHTS = {
    rb"<(!doctype|html|head|body|\?xml|!--)": "a web page. Download it again, from a direct link",
    rb"version https://git-lfs": "a Git LFS pointer. Run `git lfs pull` to get the weights",
    rb"\x1f\x8b\x08": "a gzip archive. Unpack it, and name the checkpoint inside",
    rb"\x89HDF": "a Keras file. Export takes Darknet's and PyTorch's checkpoints",
    rb"\[net(work)?\]": "a Darknet cfg. Name the weights, and give this with --cfg",
}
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


def holds_tensors(path: Path) -> bool:
    """Whether this is a PyTorch or safetensors file; False leaves Darknet's, which has no mark."""
    start = _start_of(path)
    return start.startswith((ZIP, *PICKLES)) or _is_safetensors(start)


def load_tensors(path: Path) -> Any:
    start = _start_of(path)
    stand_ins: list[Any] = [(value, name) for value, names in STAND_INS.items() for name in names]
    try:
        if _is_safetensors(start):
            return load_file(path)
        if start.startswith(ZIP):
            _check_archive(path)
        with path.open("rb") as file, warnings.catch_warnings(), torch.serialization.safe_globals(
            stand_ins
        ):
            warnings.simplefilter("ignore")
            return torch.load(file, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise ModelError(f"{path} {_refusal(str(error))}") from error
    except (MemoryError, ModelError):
        raise
    except Exception as error:  # a damaged archive can fail anywhere in the loader
        raise ModelError(f"{path} is cut short or damaged. Copy or download it again.") from error


def _start_of(path: Path) -> bytes:
    if not path.is_file():
        raise ModelError(f"{path} is not a file. Name a Darknet .weights or a PyTorch .pt file.")
    with path.open("rb") as file:
        start = file.read(256)
    if not start:
        raise ModelError(f"{path} is empty. Copy or download it again.")
    for signature, verdict in NOT_WEIGHTS.items():
        if re.match(rb"(\xef\xbb\xbf)?\s*" + signature, start, re.IGNORECASE):
            raise ModelError(f"{path} is {verdict}.")
    if path.suffix.lower() == ".onnx":
        raise ModelError(f"{path} is an ONNX file. Export takes the checkpoint that it came from.")
    return start


def _is_safetensors(start: bytes) -> bool:
    return start[4:9] == b"\0\0\0\0{"  # a 64-bit length, then that much JSON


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
