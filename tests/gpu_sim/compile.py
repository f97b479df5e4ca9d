"""Builds the stand-in driver and the kernel runner, again only when a source changes."""

import hashlib
import importlib.util
import re
import subprocess
from pathlib import Path

from tests.paths import KERNELS, ROOT, tool

HERE = Path(__file__).parent
# Contraction is off as it is in the PTX; fortified longjmp would refuse the fibers.
CXX = ["g++", "-std=c++20", "-O2", "-g1", "-ffp-contract=off", "-U_FORTIFY_SOURCE", "-pthread"]


def build_driver(kernels=KERNELS):
    """A libcuda.so.1 with every symbol that pycuda imports; those not written fail when called."""
    package = Path(importlib.util.find_spec("pycuda").origin).parent
    imported = undefined_symbols(next(package.glob("_driver*.so")))
    stubs = 'extern "C" int sim_unimplemented(const char*);\n' + "".join(
        f'extern "C" __attribute__((weak)) int {name}() {{ return sim_unimplemented("{name}"); }}\n'
        for name in imported
        if re.match("cu[A-Z]", name)
    )
    flags = ["-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-fno-semantic-interposition"]
    flags += [f"-I{tool('cuda/nvidia/cu13/include')}", "-Wno-deprecated-declarations"]
    sources = sorted(map(str, HERE.glob("driver/*.cpp")))
    return _build("libcuda.so.1", kernels, [*flags, *sources, "-x", "c++", "-"], stubs)


def build_runner(sanitizer=None, kernels=KERNELS):
    flags = [f"-fsanitize={sanitizer}", "-fno-sanitize-recover=all", "-DOS_THREADS"]
    return _build("run_kernel", kernels, [*(flags if sanitizer else []), f"{HERE}/run_kernel.cpp"])


def undefined_symbols(library):
    listing = subprocess.check_output(["nm", "-D", "-u", library], text=True)
    return [line.split()[-1] for line in listing.splitlines()]


def _build(name, kernels, arguments, source=""):
    digest = hashlib.sha256(repr([CXX, arguments, source]).encode())
    for path in sorted(HERE.rglob("*")) + sorted(kernels.iterdir()):
        if path.suffix in (".cpp", ".h", ".cu"):
            digest.update(path.read_bytes())
    output = ROOT / ".tools" / "built" / digest.hexdigest()[:16] / name
    if not output.exists():
        output.parent.mkdir(parents=True, exist_ok=True)
        command = [*CXX, f"-I{kernels}", *arguments, "-o", f"{output}.part"]
        subprocess.run(command, input=source, text=True, check=True)
        Path(f"{output}.part").replace(output)
    return output
