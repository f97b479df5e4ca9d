#!/usr/bin/env bash
# Builds the real pycuda on a machine with no driver. Usage: install_pycuda.sh PYTHON CUDA_ROOT
set -euo pipefail
python=$1
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

echo "Building pycuda, which takes a few minutes."
"$python" -m pip download --quiet --no-deps pycuda==2026.1
tar xf pycuda-*.tar.gz
# The linker needs only the library's name; the stand-in driver takes its place at run time.
g++ -shared -x c++ /dev/null -Wl,-soname,libcuda.so.1 -o libcuda.so
cd pycuda-*/
cat > siteconf.py <<EOF
CUDA_ROOT = "$2"
CUDA_ENABLE_CURAND = False
CUDADRV_LIB_DIR = ["$work"]
CXXFLAGS = ["-O1", "-g0"]
LDFLAGS = ["-Wl,--no-as-needed", "-L$work", "-lcuda"]
EOF
"$python" -m pip install --quiet .
