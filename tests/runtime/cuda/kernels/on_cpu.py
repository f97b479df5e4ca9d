"""The kernel sources run on the CPU, through the product's own parameter and result layouts."""

import math
import struct
import subprocess

import numpy as np

from yolo_edge.runtime.cuda.kernels import layout
from yolo_edge.runtime.decode import Thresholds
from yolo_edge.runtime.frames import COLOR_ORDERS


class KernelFault(Exception):
    pass


def run_decode(runner, grid, spec, thresholds, width=640, height=480):
    described = layout.FrameDescription(0, width, height, 0, COLOR_ORDERS["bgr"], thresholds)
    params = layout.pack_params(spec, described)
    launch = 1, 1, 1, layout.DECODE_THREADS
    sizes = layout.scratch_bytes(spec), spec.side, spec.boxes, spec.classes
    memory = _run(runner, launch, params, grid.tobytes(), layout.results_bytes(spec), sizes)
    return layout.Results(memory, spec).copy_out()


def run_preprocess(runner, frame, spec, color="bgr", row_padding=0, misalignment=0):
    height, width = frame.shape[:2]
    rows = np.pad(frame.reshape(height, -1), [(0, 0), (0, row_padding)], constant_values=255)
    pixels = bytes(misalignment) + rows.tobytes()
    pixels += bytes(-len(pixels) % 16)
    order, unused = COLOR_ORDERS[color], Thresholds(0, 0, 0)
    described = layout.FrameDescription(misalignment, width, height, rows.shape[1], order, unused)
    params = layout.pack_params(spec, described)
    launch = 0, *layout.preprocess_blocks(spec), layout.PREPROCESS_THREADS
    sizes = spec.width, spec.height, 0, 0
    memory = _run(runner, launch, params, pixels, 4 * math.prod(spec.input_shape), sizes)
    return memory.view(np.float32).reshape(spec.input_shape)


def _run(runner, launch, params, data, output_bytes, sizes):
    request = struct.pack("<11i", *launch, len(params), len(data), output_bytes, *sizes)
    # ThreadSanitizer cannot start under the address randomisation of recent kernels.
    command = ["env", "TSAN_OPTIONS=halt_on_error=1", "setarch", "-R", runner]
    run = subprocess.run(command, input=request + params + data, capture_output=True, timeout=300)
    if run.returncode:
        raise KernelFault(run.stderr.decode()[:3000])
    return np.frombuffer(run.stdout, np.uint8)
