"""The `yolo-edge` command, and the one place where errors become messages."""

from __future__ import annotations

import io
import sys
import warnings
from typing import NoReturn, Sequence

import typer

from yolo_edge.cli import bench, build, demo, detect, doctor, export, train
from yolo_edge.errors import YoloEdgeError
from yolo_edge.progress import say

BAD_INPUT = 2

app = typer.Typer(
    help="YOLOv1 and Fast YOLO checkpoints to checked TensorRT engines.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    export.export,
    build.build,
    detect.detect,
    bench.bench,
    train.train,
    doctor.doctor,
    demo.demo,
):
    app.command()(command)


def main(arguments: Sequence[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name may not fit the locale
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: say(f"Warning: {message}")
            app(arguments, prog_name="yolo-edge")
    except YoloEdgeError as error:
        _fail(str(error))
    except ImportError as error:
        _fail(
            f"A package is missing or broken ({error}). Install yolo-edge again; on a Jetson, "
            "in a venv made with --system-site-packages, for JetPack's OpenCV."
        )
    except OSError as error:
        _fail(f"{error}. Check the path, its permissions and the free disk space.")
    except MemoryError:
        _fail("Out of memory. Close other programs, or add swap.")


def _fail(message: str) -> NoReturn:
    say(f"Error: {message}")
    sys.exit(BAD_INPUT)
