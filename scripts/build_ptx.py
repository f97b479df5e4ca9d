"""Compile the kernels to the PTX that ships in the package. Run by `make ptx`.

Usage: python scripts/build_ptx.py LIBNVRTC [FOLDER]

LIBNVRTC is CUDA 11.7's: later compilers cannot target Xavier, or write PTX that old drivers refuse.
"""

from __future__ import annotations

import ctypes
import re
import sys
from pathlib import Path

from yolo_edge.runtime.cuda.kernels.loaded import PTX_PATH, STEM_PTX_PATH

# Each file's oldest GPU, and its sources.
MODULES = {
    PTX_PATH.name: (72, ("preprocess.cu", "head.cu", "decode_nms.cu")),
    STEM_PTX_PATH.name: (80, ("stem.cu",)),
}
# Without fused multiply-adds the decode kernel rounds exactly as numpy does.
OPTIONS = ("-std=c++17", "-fmad=false", f"-I{PTX_PATH.parent}")
PTX_VERSION = "7.4"  # CUDA 11.4's, on JetPack 5; ptxas checks that nothing newer is used


def compile_ptx(library: Path, capability: int, sources: tuple[str, ...]) -> str:
    ctypes.CDLL(str(library.with_name("libnvrtc-builtins.so.11.7")))
    nvrtc = ctypes.CDLL(str(library))
    program = ctypes.c_void_p()
    source = "".join(f'#include "{name}"\n' for name in sources).encode()
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), source, b"kernels.cu", 0, None, None)
    words = [option.encode() for option in (f"-arch=compute_{capability}", *OPTIONS)]
    options = (ctypes.c_char_p * len(words))(*words)
    failed = nvrtc.nvrtcCompileProgram(program, len(options), options)

    def fetch(what: str) -> str:
        size = ctypes.c_size_t()
        getattr(nvrtc, f"nvrtcGet{what}Size")(program, ctypes.byref(size))
        text = ctypes.create_string_buffer(size.value)
        getattr(nvrtc, f"nvrtcGet{what}")(program, text)
        return text.value.decode()

    if failed:
        sys.exit(fetch("ProgramLog"))
    return re.sub(r"(?m)^\.version .*$", f".version {PTX_VERSION}", fetch("PTX"))


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    folder = Path(sys.argv[2]) if len(sys.argv) == 3 else PTX_PATH.parent
    for name, module in MODULES.items():
        (folder / name).write_text(compile_ptx(Path(sys.argv[1]), *module), encoding="ascii")
