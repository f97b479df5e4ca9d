"""The installed version, whose one source is pyproject.toml."""

from importlib import metadata

try:
    __version__ = metadata.version("yolo-edge")
except metadata.PackageNotFoundError:  # run from a checkout that was never installed
    __version__ = "0+unknown"
