"""Writing outputs so that a failure, a kill or a power cut loses nothing."""

from __future__ import annotations

import errno
import fcntl
import json
import os
import shutil
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Iterator, Sequence

from yolo_edge.files import check_writable, is_pipe_or_device

SCRATCH_PREFIX = ".yolo-edge-"
SCRATCH_PATTERN = SCRATCH_PREFIX + "[a-z0-9_]" * 8  # the names that mkdtemp makes
WRITE_FAILURES = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EPIPE)


@contextmanager
def staged(target: Path, sweep: bool = True) -> Iterator[Path]:
    """Yield a scratch path that replaces `target` if the block ends without an error.

    Files written beside the scratch path move with it: either all are replaced, or none.
    `sweep` lists the target's folder, so a caller that writes many files there sweeps once itself.
    """
    check_writable(target)
    is_stream = is_pipe_or_device(target)
    folder = Path(tempfile.gettempdir()) if is_stream else target.parent
    with failures_naming(target):
        folder.mkdir(parents=True, exist_ok=True)
        if sweep:
            clear_dead_scratch(folder)
        with _locked_scratch(folder) as scratch:
            (scratch / "new").mkdir()
            finished = scratch / "new" / target.name
            yield finished
            if is_stream:  # renaming would put a file in the device's place
                with finished.open("rb") as source, target.open("ab") as stream:
                    shutil.copyfileobj(source, stream)
            else:
                _commit(scratch)


def write_json(path: Path, content: object) -> None:
    with staged(path) as scratch:
        scratch.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")


@contextmanager
def failures_naming(output: Path) -> Iterator[None]:
    """A failed write names no file, or a scratch file. Name the one that the user asked for."""
    try:
        yield
    except OSError as error:
        if error.errno in WRITE_FAILURES:
            error.filename = str(output)
        raise


def clear_dead_scratch(folder: Path) -> None:
    """Remove what killed runs left. A live run holds the lock in its scratch folder."""
    for scratch in folder.glob(SCRATCH_PATTERN):
        if not scratch.is_symlink():
            with suppress(OSError), (scratch / "lock").open("ab") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                _remove(scratch)


@contextmanager
def _locked_scratch(folder: Path) -> Iterator[Path]:
    while True:  # another run may sweep the folder away before it is locked
        scratch = Path(tempfile.mkdtemp(prefix=SCRATCH_PREFIX, dir=folder))
        try:
            lock = (scratch / "lock").open("ab")
        except FileNotFoundError:
            continue
        with lock:
            with suppress(OSError):  # where the file system has no locks, nothing is swept either
                fcntl.flock(lock, fcntl.LOCK_EX)
            if (scratch / "lock").exists():
                try:
                    yield scratch
                finally:
                    _remove(scratch)
                return


def _commit(scratch: Path) -> None:
    names = sorted(path.name for path in (scratch / "new").iterdir())
    for name in names:
        check_writable(scratch.parent / name)
        _flush_to_disk(scratch / "new" / name)
    if len(names) > 1 and _prepare_links(scratch, names):
        # One rename changes one name. So each output first becomes a link to its own old content,
        # by way of `current`, and then a single rename points `current` at the new files.
        for name in names:
            (scratch / "links" / name).replace(scratch.parent / name)
        with suppress(OSError):  # not every file system can flush a folder
            _flush_to_disk(scratch.parent)
        (scratch / "next").replace(scratch / "current")
        with suppress(OSError):
            _flush_to_disk(scratch)
    for name in names:
        (scratch / "new" / name).replace(scratch.parent / name)


def _prepare_links(scratch: Path, names: Sequence[str]) -> bool:
    """False on a file system with no links, such as FAT."""
    try:
        for part in ("old", "links"):
            (scratch / part).mkdir()
        for name in names:
            if (scratch.parent / name).exists():
                os.link((scratch.parent / name).resolve(), scratch / "old" / name)
            (scratch / "links" / name).symlink_to(Path(scratch.name, "current", name))
        (scratch / "current").symlink_to("old")
        (scratch / "next").symlink_to("new")
        # Whoever may read the outputs must be able to follow the links.
        shutil.copymode(scratch / "new", scratch)
    except OSError:
        return False
    return True


def _remove(scratch: Path) -> None:
    """If a commit was cut short, first make the outputs that link into it ordinary files again."""
    names = {path.name for path in scratch.glob("new/*")}
    for output in (scratch.parent / name for name in names):
        content = scratch / "current" / output.name
        if output.is_symlink() and scratch.parent / os.readlink(output) == content:
            if content.exists():
                content.replace(output)
            else:
                output.unlink()
    shutil.rmtree(scratch, ignore_errors=True)


def _flush_to_disk(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
