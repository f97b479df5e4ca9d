"""The product can use only what the double has; this holds the double to the real bindings."""

import os
import re
import subprocess
import sys

import pytest

from tests.gpu_sim.compile import undefined_symbols
from tests.paths import ROOT, tool

LIBRARIES = ("nvinfer", "nvinfer_plugin", "nvonnxparser", "nvparsers")
# The older three have no wheels for the newest Python, so `make test-robot` runs them.
VERSIONS = ("8.6", "10.3", "10.16") if sys.version_info < (3, 9) else ("11.4",)


@pytest.mark.parametrize("version", VERSIONS)
def test_the_double_matches_the_real_bindings(version, tmp_path):
    package = tool(f"tensorrt/{version}/tensorrt_bindings")
    symbols = undefined_symbols(next(package.glob("tensorrt*.so")))
    # The bindings import once something defines TensorRT's few entry points.
    theirs = [name for name in symbols if "@" not in name and not re.match("_?Py|__|_ITM", name)]
    source = "".join(f"int {name}() {{ return 0; }}\n" for name in theirs)
    for name in LIBRARIES:
        library = tmp_path / f"lib{name}.so.{version.split('.')[0]}"
        command = ["gcc", "-shared", "-fPIC", "-x", "c", "-", "-o", library]
        subprocess.run(command, input=source, text=True, check=True)
    paths = {"LD_LIBRARY_PATH": str(tmp_path), "PYTHONPATH": f"{package.parent}{os.pathsep}{ROOT}"}
    command = [sys.executable, "-m", "tests.gpu_sim.compare_api"]
    run = subprocess.run(command, env={**os.environ, **paths}, capture_output=True, text=True)
    assert run.stdout.startswith(f"compared with {version}"), run.stdout + run.stderr
