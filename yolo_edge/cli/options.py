"""yolo-edge --version, and the help above the commands."""

# No postponed annotations: on Python 3.8, Typer would lose what `Annotated` holds.
import typer
from typing_extensions import Annotated


def _print_version(asked: bool) -> None:
    if asked:
        from yolo_edge.version import __version__

        print(f"yolo-edge {__version__}")
        raise typer.Exit


def options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version and exit."
        ),
    ] = False,
) -> None:
    """Turn YOLOv1 and Fast YOLO weights into checked engines for TensorRT or the CPU.

    The usual order is export, build, bench. To try it with no weights, run `yolo-edge demo`.
    """
