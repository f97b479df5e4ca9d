"""Outputs under a kill, a full disk, and beside what dead runs left."""

import errno
import os
import signal
import threading
from itertools import count
from pathlib import Path

import pytest

from tests.helpers import files_under, run_python
from yolo_edge.staging import clear_dead_scratch, staged, write_json

KILLED_AT_A_STEP = """
import os, sys
from pathlib import Path
from yolo_edge.staging import staged
steps = iter(range(int(sys.argv[1])))
def before(event, _):
    changes = ("os.rename", "os.link", "os.symlink", "os.remove", "os.rmdir", "os.mkdir")
    if event in changes and next(steps, None) is None:
        os.kill(os.getpid(), 9)
sys.addaudithook(before)
with staged(Path("a")) as scratch:
    scratch.write_text("new")
    scratch.with_name("a.json").write_text("new")
"""


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def pair():
    return {path.read_text() if path.exists() else None for path in map(Path, ("a", "a.json"))}


def write_pair(text):
    with staged(Path("a")) as scratch:
        scratch.write_text(text)
        scratch.with_name("a.json").write_text(text)


def test_an_interrupted_write_leaves_the_old_files_and_no_litter():
    Path("a").write_text("old")
    with pytest.raises(KeyboardInterrupt), staged(Path("a")) as scratch:
        scratch.write_text("new")
        scratch.with_name("a.json").write_text("new")
        raise KeyboardInterrupt
    assert list(Path().iterdir()) == [Path("a")]
    assert Path("a").read_text() == "old"


def test_companions_move_with_the_file():
    with staged(Path("new/a")) as scratch:
        scratch.write_text("1")
        scratch.with_name("a.json").write_text("2")
    assert files_under(".") == {Path("new/a"): b"1", Path("new/a.json"): b"2"}


@pytest.mark.parametrize("old", ["old", None])
def test_killed_at_any_step_both_files_are_old_or_both_new(old):
    seen = []
    for step in count():
        for name in ("a", "a.json"):
            Path(name).write_text(old) if old else Path(name).unlink(missing_ok=True)
        run = run_python(KILLED_AT_A_STEP, step)
        assert run.returncode in (0, -signal.SIGKILL), run.stderr
        seen.append(pair())
        clear_dead_scratch(Path())
        assert pair() == seen[-1] in ({old}, {"new"})
        assert {path.name for path in Path().iterdir()} <= {"a", "a.json"}
        assert not any(path.is_symlink() for path in Path().iterdir())
        if run.returncode == 0:
            break
    assert min(seen.count({old}), seen.count({"new"})) > 2


def test_a_file_system_with_no_links(monkeypatch):
    def refuse(*_):
        raise OSError(errno.EPERM, "Operation not permitted")

    write_pair("old")
    monkeypatch.setattr(os, "link", refuse)
    write_pair("new")
    assert (pair(), len(list(Path().iterdir()))) == ({"new"}, 2)


def test_only_dead_runs_scratch_is_cleared():
    for folder in (".yolo-edge-dead_123", ".yolo-edge-notes", "mine"):
        Path(folder).mkdir()
        Path(folder, "file").write_text("text")
    Path(".yolo-edge-linked_1").symlink_to("mine")
    with staged(Path("live")) as scratch:
        scratch.write_text("live")
        write_json(Path("other"), 1)
    wanted = {".yolo-edge-notes", ".yolo-edge-linked_1", "mine", "live", "other"}
    assert {path.name for path in Path().iterdir()} == wanted
    assert [path.name for path in Path("mine").iterdir()] == ["file"]


def test_a_pipe_is_written_to_and_not_replaced():
    os.mkfifo("pipe")
    received = []
    reader = threading.Thread(target=lambda: received.append(Path("pipe").read_text()), daemon=True)
    reader.start()
    write_json(Path("pipe"), 7)
    reader.join(10)
    assert (received, Path("pipe").is_fifo()) == (["7\n"], True)


def test_a_failed_write_names_the_output():
    with pytest.raises(OSError, match=r"No space.*'a'"), staged(Path("a")):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    assert not files_under(".")
