"""Both kernels on this GPU against their numpy twins. It needs no model and no TensorRT."""

from __future__ import annotations

import numpy as np

from yolo_edge.errors import SetupError
from yolo_edge.media.scenes import make_textured_frame
from yolo_edge.runtime.cuda.backend import NON_BLOCKING
from yolo_edge.runtime.cuda.buffers import FrameBuffers
from yolo_edge.runtime.cuda.device import Gpu
from yolo_edge.runtime.cuda.kernels.launch import Kernels
from yolo_edge.runtime.cuda.kernels.layout import FrameDescription, ImageFormat
from yolo_edge.runtime.decode import decode
from yolo_edge.runtime.detector import DEFAULT_THRESHOLDS
from yolo_edge.runtime.frames import COLOR_ORDERS
from yolo_edge.runtime.preprocess import float_input
from yolo_edge.spec import VOC_NAMES, ModelSpec

SPEC = ModelSpec(7, 2, VOC_NAMES, 448, 448, "pillow")
WIDTH, HEIGHT = 640, 480


def check_kernels(gpu: Gpu) -> str:
    try:
        with gpu:
            wrong = _disagreeing(gpu)
    except gpu.cuda.Error as error:
        raise SetupError(
            f"The kernels cannot run on {gpu.name}: {error}. They need sm_72 or later, and a "
            "driver for CUDA 11.4 or later."
        ) from error
    if wrong:
        raise SetupError(
            f"The {wrong} kernel disagrees with numpy on {gpu.name}. Please report this, with "
            "this output; --backend cpu is unaffected."
        )
    return "preprocessing and decode + NMS agree with numpy"


def _disagreeing(gpu: Gpu) -> str | None:
    cuda, stream = gpu.cuda, gpu.cuda.Stream(NON_BLOCKING)
    kernels, buffers = Kernels(gpu, SPEC, stream), FrameBuffers(gpu, stream)
    frame = make_textured_frame(0, WIDTH, HEIGHT)
    image, grid = (
        cuda.pagelocked_empty(s, np.float32) for s in (SPEC.input_shape, SPEC.grid_shape)
    )
    grid[:] = np.random.default_rng(0).random(SPEC.grid_shape) ** 2
    address, order, _ = buffers.place(frame, COLOR_ORDERS["bgr"])
    kernels.describe_frame(
        FrameDescription(address, WIDTH, HEIGHT, 3 * WIDTH, order, DEFAULT_THRESHOLDS)
    )
    device_image, device_grid = cuda.mem_alloc(image.nbytes), cuda.mem_alloc(grid.nbytes)
    kernels.enqueue_preprocess(int(device_image), ImageFormat())
    cuda.memcpy_dtoh_async(image, device_image, stream)
    cuda.memcpy_htod_async(device_grid, grid, stream)
    kernels.enqueue_decode(int(device_grid))
    stream.synchronize()
    if not np.allclose(image, float_input(frame, SPEC), rtol=0, atol=1.5 / 255):
        return "preprocessing"
    wanted = decode(grid, SPEC, DEFAULT_THRESHOLDS, WIDTH, HEIGHT)
    return None if list(kernels.detections()) == list(wanted) else "decode + NMS"
