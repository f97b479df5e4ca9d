"""The `yolo-edge` command, and the one place where errors become messages."""

from __future__ import annotations

import re
import sys
import warnings
from pathlib import Path
from typing import Any, NoReturn, Sequence

import typer
from typer.core import TyperGroup

from yolo_edge.cli import bench, build, demo, detect, doctor, export, inspect, options, train
from yolo_edge.cli.terminal import surviving_streams
from yolo_edge.errors import YoloEdgeError
from yolo_edge.progress import reporting, say
from yolo_edge.staging import WRITE_FAILURES
from yolo_edge.text import printable, without_secrets

BAD_INPUT = 2


class Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except Exception as error:
            # Typer prints its own usage errors, whose class differs between its versions.
            if hasattr(error, "format_message"):
                vars(error)["message"] = _safe_to_show(vars(error)["message"], ctx.obj)
            raise


app = typer.Typer(
    cls=Commands,
    context_settings={"help_option_names": ["-h", "--help"]},
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.callback()(options.options)
for command in (
    export.export,
    build.build,
    detect.detect,
    bench.bench,
    train.train,
    inspect.inspect,
    doctor.doctor,
    demo.demo,
):
    app.command()(command)


def main(arguments: Sequence[str] | None = None) -> None:
    given = list(sys.argv[1:] if arguments is None else arguments)
    try:
        with surviving_streams(), reporting(verbose=True):
            _run(given)
    except OSError as error:
        with surviving_streams(), reporting(verbose=True):
            _fail(_describe(error), given)


def _run(arguments: list[str]) -> None:
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
            app(arguments, prog_name="yolo-edge", obj=arguments)
    except YoloEdgeError as error:
        _fail(str(error.args[0]), arguments, error.args[1:])
    except ImportError as error:
        _fail(
            f"A package is missing or broken ({error}). Install yolo-edge again; on a Jetson, "
            "in a venv made with --system-site-packages, for JetPack's OpenCV.",
            arguments,
        )
    except OSError as error:
        _fail(_describe(error), arguments)
    except MemoryError:
        _fail("Out of memory. Close other programs, or add swap.", arguments)


def _describe(error: OSError) -> str:
    if error.errno in WRITE_FAILURES:
        return (
            f"{error.filename or 'An output'} could not be written: {error.strerror}. "
            "Free some disk space, or write it elsewhere."
        )
    return f"{error}. Check the path, its permissions and the free disk space."


def _fail(message: str, arguments: Sequence[str], details: Sequence[str] = ()) -> NoReturn:
    say(f"Error: {_safe_to_show(message, arguments)}")
    for line in details:
        say(f"  {_safe_to_show(line, arguments)}")
    sys.exit(BAD_INPUT)


def _safe_to_show(message: str, arguments: Sequence[str]) -> str:
    """Any message may repeat an argument, as it was typed, as a path, or in quotes."""
    for argument in sorted(arguments, key=len, reverse=True):
        value = argument.partition("=")[2] if argument.startswith("--") else argument
        if (shown := without_secrets(value)) != value:
            forms = (value, str(Path(value)))
            spellings = "|".join(re.escape(x) for form in forms for x in (form, repr(form)[1:-1]))
            message = re.sub(spellings, shown.replace("\\", "/"), message)
    return printable(message)
