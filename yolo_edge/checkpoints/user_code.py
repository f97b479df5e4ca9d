"""Running the file that --module names, as its own project would."""

from __future__ import annotations

import importlib
import runpy
import sys
from contextlib import contextmanager
from os.path import isfile
from pathlib import Path
from typing import Any, Iterator, Mapping

from torch import nn

from yolo_edge.checkpoints.spec_file import ARGUMENTS
from yolo_edge.checkpoints.trial_run import describe_failure, is_users_file
from yolo_edge.errors import InputError


def file_of(reference: str) -> Path:
    """From nets/yolo.py:Net, or from nets.yolo:Net."""
    file, _, name = reference.rpartition(":")
    dotted = file.replace(".", "/")
    found = next(filter(isfile, (file, f"{dotted}.py", f"{dotted}/__init__.py")), None)
    if found is None or not name.isidentifier():
        raise InputError(
            f"--module is {reference!r}; it must be FILE.py:CLASS, of a file that exists."
        )
    return Path(found)


def make_network(reference: str, arguments: Mapping[str, Any]) -> nn.Module:
    """`reference` names a class, or a function that returns the network."""
    file, name = file_of(reference), reference.rpartition(":")[2]
    folder = file.resolve().parent
    root, top = _project_root(folder), _above_package(folder)
    package = folder.relative_to(root).parts
    # A name of its own, as the package may import this very file under the usual one.
    run_name = ".".join([*package, f"_{file.stem}_"])
    # First as a script, which finds its neighbours by name. But they may hide the project's own
    # packages, as model/model.py or nets/utils.py would.
    failures: list[BaseException] = []
    above = [place for place in (top, root, Path.cwd()) if place != folder]
    for path in ([folder, *above], above):
        try:
            with _as_a_program(file, path):
                maker = runpy.run_path(str(file), run_name=run_name).get(name)
                network = maker(**arguments) if callable(maker) else None
        except (Exception, SystemExit) as error:
            missing = getattr(error, "name", None) if isinstance(error, ImportError) else None
            if not (failures and missing and any(folder.glob(f"{missing}*"))):
                failures.append(error)
            if missing:
                continue
            break
        if not isinstance(network, nn.Module):
            raise InputError(
                f"{file} has no class or function {name} that makes a torch.nn.Module. Check it."
            )
        return network
    fix = "It must run on the CPU; run the command from your project's root."
    if isinstance(failures[-1], TypeError):
        fix = f"Give its keyword arguments under `{ARGUMENTS}` in the spec."
    raise InputError(f"{reference} failed{describe_failure(failures[-1])} {fix}") from failures[-1]


def _above_package(folder: Path) -> Path:
    while (folder / "__init__.py").is_file() and folder != folder.parent:
        folder = folder.parent
    return folder


def _project_root(folder: Path) -> Path:
    """A folder under the current one is a package, even with no __init__.py."""
    here, top = Path.cwd(), _above_package(folder)
    return here if here in top.parents and "." not in str(top.relative_to(here)) else top


@contextmanager
def _as_a_program(file: Path, path: list[Path]) -> Iterator[None]:
    """Its modules are forgotten afterwards, as the next project may use the same names."""
    folders, known = list(dict.fromkeys(map(str, path))), set(sys.modules)
    usual_path, usual_arguments = sys.path[:], sys.argv
    sys.path[:0], sys.argv = folders, [str(file)]  # it may parse its own options
    importlib.invalidate_caches()
    try:
        yield
    except BaseException:
        sys.path[:] = usual_path  # otherwise it stays, for imports inside `forward`
        raise
    finally:
        sys.argv = usual_arguments
        places = {name: _place_of(sys.modules[name]) for name in set(sys.modules) - known}
        for name, place in places.items():
            if place.startswith(tuple(folders)) and is_users_file(place):
                del sys.modules[name]


def _place_of(module: object) -> str:
    spec = getattr(module, "__dict__", {}).get("__spec__")
    return str(spec.origin or next(iter(spec.submodule_search_locations or ()), "")) if spec else ""
