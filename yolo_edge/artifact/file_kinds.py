"""Telling what a file is, so that the wrong kind gets a message with the right command."""

from __future__ import annotations

import re
import shlex
import zipfile
from contextlib import suppress
from pathlib import Path

from yolo_edge.errors import ModelError

ZIP = b"PK\x03\x04"
PICKLES = tuple(bytes([0x80, protocol]) for protocol in range(2, 6))  # torch before 1.6
CONVERT_IT = (
    "`yolo-edge export` takes Darknet's, PyTorch's and ONNX's files. Use the .weights file that it "
    "was converted from, or convert it to ONNX, for example with tf2onnx"
)
KERAS = f"a Keras file. {CONVERT_IT}"
TENSORFLOW = f"a TensorFlow file. {CONVERT_IT}"
# By how a file starts: what it is and what to do, as the end of "<path> is ...".
FOREIGN_STARTS = {
    rb"<(!doctype|html|head|body|\?xml|!--)": "a web page. Download it again, from a direct link",
    rb"version https://git-lfs": "a Git LFS pointer. Run `git lfs pull` to get the weights",
    rb"\x1f\x8b\x08": "a gzip archive. Unpack it, and name the file inside",
    rb"\x89HDF": KERAS,
    rb"(?s:....)TFL3": f"a TensorFlow Lite file. {CONVERT_IT}",
    rb"\[net(work)?\]": "a Darknet cfg. Run `yolo-edge export` on the weights, with this as --cfg",
    rb"\xff\xd8\xff|\x89PNG": "a picture, not a model. `yolo-edge detect` takes it as a source",
}
TENSORFLOW_NAME = re.compile(r".*\.(pb|pbtxt|tflite|meta|index|data-\d+-of-\d+)", re.IGNORECASE)


def read_start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(256)


def is_safetensors(start: bytes) -> bool:
    return start[4:9] == b"\0\0\0\0{"  # a 64-bit length, then that much JSON


def holds_tensors(start: bytes) -> bool:
    """Whether this starts a PyTorch or safetensors file. Darknet's files have no such mark."""
    return start.startswith((ZIP, *PICKLES)) or is_safetensors(start)


def refuse_foreign(path: Path) -> None:
    """Raise if it is a kind of file that no command takes as a model."""
    if (kind := _foreign_kind(path)) is not None:
        raise ModelError(f"{path} is {kind}.")


def refuse_all_but_built_files(path: Path) -> None:
    """Raise if it is plainly not an export or an engine. Call it when opening one has failed."""
    refuse_foreign(path)
    if not path.is_file():
        return
    start, quoted = read_start(path), shlex.quote(str(path))
    is_torch = holds_tensors(start) or path.suffix.lower() in (".pt", ".pth")
    if is_torch or path.suffix.lower() == ".weights":
        kind = "a PyTorch checkpoint" if is_torch else "a Darknet checkpoint"
        raise ModelError(
            f"{path} is {kind}, not an export or an engine. Run `yolo-edge export {quoted}` "
            "first, and use the file that it writes."
        )
    if path.suffix.lower() == ".json" and path.with_suffix("").is_file():
        raise ModelError(f"{path} is an engine's record. Name the engine, {path.with_suffix('')}.")


def _foreign_kind(path: Path) -> str | None:
    if path.is_dir():
        is_saved_model = (path / "saved_model.pb").is_file()
        return f"a TensorFlow SavedModel. {CONVERT_IT}" if is_saved_model else None
    if not path.is_file():
        # TensorFlow names a checkpoint by the stem that its files share.
        return TENSORFLOW if path.name and Path(f"{path}.index").is_file() else None
    start = read_start(path)
    for signature, kind in FOREIGN_STARTS.items():
        if re.match(rb"(\xef\xbb\xbf)?\s*(?:%b)" % signature, start, re.IGNORECASE):
            return kind
    if start.startswith(ZIP):
        with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
            return KERAS if "model.weights.h5" in archive.namelist() else None
    return TENSORFLOW if TENSORFLOW_NAME.fullmatch(path.name) and not holds_tensors(start) else None
