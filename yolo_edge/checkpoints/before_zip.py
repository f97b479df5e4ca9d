"""The file that torch wrote before 1.6: five pickles in a row, then each storage's bytes.

From 2.16, torch opens one only by running its code. Here the pickles still go through torch's
restricted unpickler, and no storage can be resized, or be larger than the file.
"""

from __future__ import annotations

import os
from io import BufferedReader
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch._weights_only_unpickler import Unpickler

MAGIC_NUMBER = 0x1950A86A20F9469CFC6C
COUNT_BYTES = 8  # before each storage


def load_before_zip(file: BufferedReader) -> Any:
    """Tensors on the CPU. A damaged file may raise anything."""
    reader: Any = _Reader(file)
    if reader.load() != MAGIC_NUMBER:
        raise ValueError("torch did not write it")
    _version, _system, content, keys = (reader.load() for _ in range(4))
    if sorted(keys) != sorted(reader.memories):
        raise ValueError("its storages are not those that it lists")
    for key in keys:
        memory, item_bytes = reader.memories[key]
        count = int.from_bytes(file.read(COUNT_BYTES), "little")
        if count * item_bytes != memory.size or file.readinto(memory.data) != memory.size:
            raise ValueError("a storage has another size than it should")
    return content


class _Reader(Unpickler):
    def __init__(self, file: BufferedReader) -> None:
        super().__init__(file, encoding="utf-8")
        self.memories: dict[str, tuple[NDArray[np.uint8], int]] = {}
        self._bytes_left = os.fstat(file.fileno()).st_size

    def persistent_load(self, identity: Any) -> Any:
        """A storage whose bytes are read later. Before 0.4.1 it could be a view of another."""
        _, kind, key, _device, count, view = identity
        item_bytes = kind.dtype.itemsize
        if key not in self.memories:
            self._bytes_left -= count * item_bytes
            if self._bytes_left < 0:
                raise ValueError("its storages are larger than it is")
            self.memories[key] = np.zeros(count * item_bytes, np.uint8), item_bytes
        memory = self.memories[key][0]
        if view is not None:
            _, start, count = view
            memory = memory[start * item_bytes : (start + count) * item_bytes]
        storage = torch.from_numpy(memory).untyped_storage()
        return torch.storage.TypedStorage(wrap_storage=storage, dtype=kind.dtype)  # type: ignore[no-untyped-call]
