"""An ONNX file's metadata and digest, reached without parsing its weights.

The digest is the file's last metadata entry, and covers every byte before that entry.
"""

from __future__ import annotations

import hashlib
import os
from functools import partial
from pathlib import Path
from typing import BinaryIO, Iterator

from yolo_edge.artifact.file_kinds import refuse_all_but_built_files
from yolo_edge.artifact.metadata import DIGEST_KEY
from yolo_edge.errors import ModelError
from yolo_edge.threads import Worker, usable_cores

PIECE_BYTES = 4 << 20  # hashed apart, so that every core can help; part of the format
MOST_THREADS = 8

# From onnx.proto: two fields of ModelProto, and the two of a metadata entry.
GRAPH_FIELD, METADATA_FIELD, KEY_FIELD, VALUE_FIELD = 7, 14, 1, 2
VARINT, LENGTH_DELIMITED = 0, 2  # the only wire types that those messages use
MOST_FIELDS = 100_000  # in one message; a large graph has a few thousand
REMAKE = "Copy it again, or make it again with `yolo-edge export` or `yolo-edge build`."


def read_metadata(path: Path) -> dict[str, str]:
    with path.open("rb") as file:
        return _metadata_in(file, path)


def verify_digest(path: Path) -> bool:
    """Whether it has one. A file from version 0.1.0 has none, and passes."""
    with path.open("rb") as file:
        stated = _metadata_in(file, path).get(DIGEST_KEY)
        if stated is not None:
            covered = file.seek(0, os.SEEK_END) - len(_digest_entry(stated))
            if _digest_of(file, covered) != stated:
                raise ModelError(
                    f"{path} is damaged, or was changed after yolo-edge wrote it: its content "
                    f"does not match its digest. {REMAKE}"
                )
    return stated is not None


def append_digest(path: Path) -> None:
    with path.open("a+b") as file:
        file.write(_digest_entry(_digest_of(file, file.tell())))


def field_header(number: int, size: int) -> bytes:
    """Protobuf's prefix for `size` bytes in field `number` (under 16): a tag, then a varint."""
    header = bytearray([number << 3 | LENGTH_DELIMITED])
    while size > 0x7F:
        header.append(size & 0x7F | 0x80)
        size >>= 7
    return bytes([*header, size])


def _digest_of(file: BinaryIO, length: int) -> str:
    starts = range(0, length, PIECE_BYTES)
    digests = [b""] * len(starts)
    threads = max(min(usable_cores(), MOST_THREADS, len(starts)), 1)

    def hash_pieces(first: int) -> None:
        for index in range(first, len(starts), threads):
            size = min(PIECE_BYTES, length - starts[index])
            digests[index] = hashlib.sha256(os.pread(file.fileno(), size, starts[index])).digest()

    # Unlike an executor, these also work in a thread that outlives the program's main one.
    helpers = [Worker() for _ in range(1, threads)]
    try:
        jobs = [helper.submit(partial(hash_pieces, n)) for n, helper in enumerate(helpers, 1)]
        hash_pieces(0)
        for job in jobs:
            job.result()
    finally:
        for helper in helpers:
            helper.stop()
    return hashlib.sha256(b"".join(digests)).hexdigest()


def _digest_entry(digest: str) -> bytes:
    parts = ((KEY_FIELD, DIGEST_KEY.encode()), (VALUE_FIELD, digest.encode()))
    entry = b"".join(field_header(number, len(text)) + text for number, text in parts)
    return field_header(METADATA_FIELD, len(entry)) + entry


def _metadata_in(file: BinaryIO, path: Path) -> dict[str, str]:
    metadata, has_graph = {}, False
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    try:
        for number, length in byte_fields(file, size):
            has_graph |= number == GRAPH_FIELD
            if number == METADATA_FIELD:
                entry = {n: file.read(count).decode() for n, count in byte_fields(file, length)}
                metadata[entry.get(KEY_FIELD, "")] = entry.get(VALUE_FIELD, "")
        if not has_graph:
            raise ValueError("no graph")
    except (ValueError, IndexError) as error:
        refuse_all_but_built_files(path)
        raise ModelError(f"{path} is cut short or is not an ONNX model. {REMAKE}") from error
    return metadata


def byte_fields(file: BinaryIO, size: int) -> Iterator[tuple[int, int]]:
    """The number and length of each field of bytes in the next `size`, with `file` at its start."""
    end = file.tell() + size
    for _ in range(MOST_FIELDS):
        if file.tell() == end:
            return
        number, wire_type = divmod(_varint(file), 8)
        value = _varint(file)
        following = file.tell() + (value if wire_type == LENGTH_DELIMITED else 0)
        if number == 0 or wire_type not in (VARINT, LENGTH_DELIMITED) or following > end:
            break
        if wire_type == LENGTH_DELIMITED:
            yield number, value
        file.seek(following)
    raise ValueError("not a protobuf message")


def _varint(file: BinaryIO) -> int:
    value = 0
    for shift in range(0, 64, 7):
        byte = file.read(1)[0]
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value
    raise ValueError("a number is too long")
