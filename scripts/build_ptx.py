"""Compile the kernels to the PTX that ships in the package. Run by `make ptx`.

Usage: python scripts/build_ptx.py LIBNVRTC [OUT]

LIBNVRTC is CUDA 11.7's: later compilers cannot target Xavier, or write PTX that old drivers refuse.
"""

from __future__ import annotations

import ctypes
import re
import sys
from pathlib import Path

from yolo_edge.runtime.cuda.kernels.launch import PTX_PATH

SOURCE = b'#include "preprocess.cu"\n#include "decode_nms.cu"\n'
# Without fused multiply-adds the decode kernel rounds exactly as numpy does.
OPTIONS = ("-arch=compute_72", "-std=c++17", "-fmad=false", f"-I{PTX_PATH.parent}")
PTX_VERSION = "7.4"  # CUDA 11.4's, on JetPack 5; ptxas checks that nothing newer is used


def compile_ptx(library: Path) -> str:
    ctypes.CDLL(str(library.with_name("libnvrtc-builtins.so.11.7")))
    nvrtc = ctypes.CDLL(str(library))
    program = ctypes.c_void_p()
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), SOURCE, b"kernels.cu", 0, None, None)
    options = (ctypes.c_char_p * len(OPTIONS))(*(option.encode() for option in OPTIONS))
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
    output = Path(sys.argv[2]) if len(sys.argv) == 3 else PTX_PATH
    output.write_text(compile_ptx(Path(sys.argv[1])), encoding="ascii")
