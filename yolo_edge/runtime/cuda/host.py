"""What Linux shows of this machine's GPU, whether or not CUDA can use it."""

from __future__ import annotations

import os
import platform
import re
from pathlib import Path

ROOT = Path("/")
# CUDA opens these on a desktop, and on a Jetson.
DESKTOP_FILES = ("dev/nvidiactl", "dev/nvidia[0-9]*", "dev/nvidia-uvm")
JETSON_FILES = ("dev/nvmap", "dev/nvhost-ctrl-gpu", "dev/nvgpu/*/ctrl", "dev/dri/renderD*")


def is_jetson() -> bool:
    """Any one sign is enough, since a container hides some of them."""
    signs = ("etc/nv_tegra_release", "dev/nvmap")
    return "tegra" in platform.release() or any((ROOT / sign).exists() for sign in signs)


def has_gpu() -> bool:
    return is_jetson() or any(ROOT.glob("dev/nvidia[0-9]*"))


def gpu_monitor() -> str:
    """The command that shows the GPU's state. JetPack 5 has no nvidia-smi."""
    return "`tegrastats`" if is_jetson() else "`nvidia-smi`"


def permission_fault() -> str | None:
    """The cause and the fix, if this user may not open one of the GPU's device files."""
    patterns = JETSON_FILES if is_jetson() else DESKTOP_FILES
    files = sorted(path for pattern in patterns for path in ROOT.glob(pattern))
    # Reading is the test, as /dev/nvmap is read-only even for its group.
    denied = [path for path in files if not os.access(path, os.R_OK)]
    if not denied:
        return None
    cause = f"This user may not open {', '.join(map(str, denied))}."
    groups = sorted({_group_of(path) for path in denied})
    if "root" in groups:
        return f"{cause} Have an administrator grant access with a udev rule."
    return (
        f"{cause} Run `sudo usermod -aG {','.join(groups)} $USER` and log in again. In Docker, "
        f"start the container with {' '.join(f'--group-add {group}' for group in groups)}."
    )


def power_mode() -> str | None:
    """The name of a Jetson's power mode, which decides how many of the GPU's SMs are on."""
    mode = re.search(r"pmode:(\d+)", read_system_file("var/lib/nvpmodel/status") or "")
    if mode is None:
        return None
    pattern = rf"^\s*<\s*POWER_MODEL\s+ID={int(mode[1])}\s+NAME=(\S+?)\s*>"
    named = re.search(pattern, read_system_file("etc/nvpmodel.conf") or "", re.MULTILINE)
    return named[1] if named else str(int(mode[1]))


def read_system_file(path: str | Path) -> str | None:
    try:
        return (ROOT / path).read_bytes().decode(errors="replace").strip("\0\n ")
    except (OSError, AttributeError):  # the latter when a sensor that is off answers "try again"
        return None


def _group_of(path: Path) -> str:
    try:
        return path.group()
    except KeyError:  # a container may know the host's group only by its number
        return str(path.stat().st_gid)
