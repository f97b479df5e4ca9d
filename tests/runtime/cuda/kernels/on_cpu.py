"""The kernel sources run on the CPU, through the product's own parameter and result layouts."""

import math
import struct
import subprocess
from collections import namedtuple

import numpy as np

from benchmarks.gpu_check.ends import compare_head, compare_stem
from benchmarks.gpu_check.twins import stem_input
from yolo_edge.runtime.cuda.kernels import layout
from yolo_edge.runtime.cuda.kernels.head_layout import head_program
from yolo_edge.runtime.cuda.kernels.program import Buffer, Launch
from yolo_edge.runtime.cuda.kernels.stem_layout import stem_program
from yolo_edge.runtime.decode import Thresholds
from yolo_edge.runtime.frames import COLOR_ORDERS

INTEGER, FLOAT, ADDRESS, ADDRESS_IN_PARAMS = range(4)  # `Kind` in run_kernel.cpp
FLOAT_IMAGE = layout.ImageFormat()

Address = namedtuple("Address", "memory offset kind", defaults=[0, ADDRESS])


class KernelFault(Exception):
    pass


def run_decode(runner, grid, spec, thresholds, width=640, height=480):
    described = layout.FrameDescription(0, width, height, 0, COLOR_ORDERS["bgr"], thresholds)
    params = layout.pack_params(spec, described)
    scratch, results = _poison(layout.scratch_bytes(spec)), _poison(layout.results_bytes(spec))
    arguments = params, grid, scratch, results, len(scratch), spec.side, spec.boxes, spec.classes
    launch = Launch("decode_nms", (1, 1), layout.DECODE_THREADS, arguments)
    return layout.Results(run_launches(runner, [launch])[id(results)], spec).copy_out()


def run_preprocess(
    runner,
    frame,
    spec,
    color="bgr",
    row_padding=0,
    misalignment=0,
    image_format=FLOAT_IMAGE,
    region=None,
):
    rows = np.pad(frame.reshape(len(frame), -1), [(0, 0), (0, row_padding)], constant_values=255)
    pixels = bytes(misalignment) + rows.tobytes()
    pixels += bytes(-len(pixels) % 16)
    order, unused = COLOR_ORDERS[color], Thresholds(0, 0, 0)
    size = order.size_of(frame.shape)
    described = layout.FrameDescription(0, *size, rows.shape[1], order, unused, region=region)
    params = layout.pack_params(spec, described)
    border = image_format.border
    shape = (
        spec.input_shape if border < 0 else (spec.height + 2 * border, spec.width + 2 * border, 4)
    )
    image = _poison(math.prod(shape) * (4 if border < 0 else 2))
    arguments = params, Address(pixels, misalignment, ADDRESS_IN_PARAMS), image
    arguments += spec.width, spec.height, *image_format
    blocks = layout.preprocess_blocks(spec)
    launch = Launch("preprocess", blocks, layout.PREPROCESS_THREADS, arguments)
    memory = run_launches(runner, [launch])[id(image)]
    return memory.view(np.float32 if border < 0 else np.float16).reshape(shape)


def run_program(runner, program, given):
    """The output's bytes, when the input starts with `given`."""
    start = given.tobytes().ljust(program.input.size, b"\xff")
    return run_launches(runner, program.launches, {program.input: start})[id(program.output)]


def check_stem(runner, stem, image, multiprocessors=8):
    program = stem_program(stem, image.shape[3], image.shape[2], multiprocessors)
    compare_stem(stem, image, run_program(runner, program, stem_input(stem, image)))


def check_head(runner, head, features, multiprocessors=2):
    compare_head(head, features, run_program(runner, head_program(head, multiprocessors), features))


def run_launches(runner, launches, contents=None):
    """Each memory's bytes afterwards, by its id. A `Buffer` starts as `contents` has it, or 0."""
    memories, request = {}, struct.pack("<i", len(launches))
    for kernel, blocks, threads, arguments in launches:
        request += struct.pack("<32s4i", kernel.encode(), *blocks, threads, len(arguments))
        for given in arguments:
            if isinstance(given, (int, float)):
                form, kind = ("<3i", INTEGER) if isinstance(given, int) else ("<ifi", FLOAT)
                request += struct.pack(form, kind, given, 0)
                continue
            memory, offset, kind = given if isinstance(given, Address) else Address(given)
            if isinstance(memory, Buffer):
                memories[id(memory)] = (contents or {}).get(memory, bytes(memory.size))
            else:
                memories[id(memory)] = bytes(memory)
            request += struct.pack("<3i", kind, list(memories).index(id(memory)), offset)
    sized = (struct.pack("<i", len(content)) + content for content in memories.values())
    output = _run(runner, struct.pack("<i", len(memories)) + b"".join(sized) + request)
    return dict(zip(memories, np.split(output, np.cumsum([*map(len, memories.values())]))))


def _poison(size):
    return np.full(size, 255, np.uint8)


def _run(runner, request):
    # ThreadSanitizer cannot start under the address randomisation of recent kernels.
    command = ["env", "TSAN_OPTIONS=halt_on_error=1", "setarch", "-R", runner]
    run = subprocess.run(command, input=request, capture_output=True, timeout=300)
    if run.returncode:
        raise KernelFault(run.stderr.decode()[:3000])
    return np.frombuffer(run.stdout, np.uint8)
