"""Builds the stand-in driver and the kernel runner, again only when a source changes."""

import fcntl
import hashlib
import importlib.util
import re
import subprocess
from pathlib import Path

from tests.paths import KERNELS, ROOT, tool

HERE = Path(__file__).parent
# Contraction is off as it is in the PTX. The fibers switch stacks behind the compiler's back.
CXX = ["g++", "-std=c++20", "-O2", "-g1", "-ffp-contract=off", "-fcf-protection=none", "-pthread"]
CXX += ["-march=x86-64-v3", "-fno-strict-aliasing"]
ASM = re.compile(r'asm\("([\w.]+) ([^"]*)"(.*?)\);\n', re.DOTALL)
DYNAMIC_SHARED = re.compile(r"extern __shared__ (\w+) (\w+)\[\];")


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
    arguments = [*(flags if sanitizer else []), "-rdynamic", f"{HERE}/run_kernel.cpp", "-ldl"]
    return _build("run_kernel", kernels, arguments)


def for_the_cpu(source):
    """Inline PTX as calls, with the operands in the order that the instruction's text has them."""

    def call(statement):
        operands = re.findall(r'"[+=]?\w"\(([^()]*)\)', statement[3])
        ordered = [operands[int(number)] for number in re.findall(r"%(\d+)", statement[2])]
        return f"ptx_{statement[1].replace('.', '_')}({', '.join(ordered)});\n"

    return DYNAMIC_SHARED.sub(r"__shared__ \1 \2[(100 << 10) / sizeof(\1)];", ASM.sub(call, source))


def undefined_symbols(library):
    listing = subprocess.check_output(["nm", "-D", "-u", library], text=True)
    return [line.split()[-1] for line in listing.splitlines()]


def _build(name, kernels, arguments, source=""):
    digest = hashlib.sha256(repr([CXX, arguments, source]).encode() + Path(__file__).read_bytes())
    for path in sorted(HERE.rglob("*")) + sorted(kernels.iterdir()):
        if path.suffix in (".cpp", ".h", ".cu"):
            digest.update(path.read_bytes())
    output = ROOT / ".tools" / "built" / digest.hexdigest()[:16] / name
    output.parent.mkdir(parents=True, exist_ok=True)
    with output.with_name("lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # the two halves of `make test` may want the same one
        if output.exists():
            return output
        for path in [*kernels.glob("*.h"), *kernels.glob("*.cu")]:
            output.with_name(path.name).write_text(for_the_cpu(path.read_text()))
        includes = [f'#include "{path.name}"\n' for path in sorted(kernels.glob("*.cu"))]
        output.with_name("kernel_sources.h").write_text("".join(includes))
        command = [*CXX, f"-I{output.parent}", *arguments, "-o", f"{output}.part"]
        subprocess.run(command, input=source, text=True, check=True)
        Path(f"{output}.part").replace(output)
    return output
