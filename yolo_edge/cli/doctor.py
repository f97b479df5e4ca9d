"""yolo-edge doctor"""

import typer
from typing_extensions import Annotated

from yolo_edge.cli.terminal import show
from yolo_edge.errors import SetupError


def doctor(
    device: Annotated[int, typer.Option(min=0, help="The index of the GPU to test.")] = 0,
) -> None:
    """Report on this machine's set-up, test the kernels, and give the fix for each fault."""
    from yolo_edge.device.doctor import examine

    faults = []
    for subject, text, is_fault in examine(device):
        show(f"{subject:<12} {'FAULT: ' if is_fault else ''}{text}")
        faults += [subject] if is_fault else []
    if faults:
        raise SetupError(f"Fix {', '.join(faults)} as shown above, and run this again.")
