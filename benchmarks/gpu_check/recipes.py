"""What a user would write around an engine without yolo-edge."""

from __future__ import annotations

from typing import Any, Callable

import numpy as np

from benchmarks.gpu_check.correctness import DEFAULTS, Skipped, cuda_torch
from benchmarks.with_opencv import cell_offsets, find_boxes, prepare, split_grid
from yolo_edge.runtime.cuda.device import Gpu
from yolo_edge.runtime.cuda.network import Trunk
from yolo_edge.runtime.frames import Frame
from yolo_edge.spec import ModelSpec

Recipe = Callable[[Frame], Any]  # returns boxes, scores and classes on the host


def opencv_recipe(gpu: Gpu, spec: ModelSpec, engine: Trunk) -> Recipe:
    """As NVIDIA's Python samples: CPU preprocessing, pinned copies, one stream, CPU decoding.

    Needs the context current, now and when it is called.
    """
    cuda, stream = gpu.cuda, gpu.cuda.Stream()
    image, grid = (
        cuda.pagelocked_empty(s, np.float32) for s in (spec.input_shape, spec.grid_shape)
    )
    device_image, device_grid = cuda.mem_alloc(image.nbytes), cuda.mem_alloc(grid.nbytes)
    engine.bind(int(device_image), int(device_grid))

    def run(frame: Frame) -> Any:
        cuda.memcpy_htod_async(device_image, prepare(frame, spec, image), stream)
        engine.enqueue(stream)
        cuda.memcpy_dtoh_async(grid, device_grid, stream)
        stream.synchronize()
        return find_boxes(grid, spec, frame, DEFAULTS)

    return run


def torch_recipe(device: int, spec: ModelSpec, engine: Trunk) -> Recipe:
    """Upload the bytes, then torch and torchvision on the GPU."""
    torch = cuda_torch()
    try:
        from torchvision.ops import batched_nms
    except (ImportError, RuntimeError):
        raise Skipped("torchvision is not installed") from None
    where = torch.device("cuda", device)
    image, grid = (
        torch.empty(shape, device=where) for shape in (spec.input_shape, spec.grid_shape)
    )
    engine.bind(image.data_ptr(), grid.data_ptr())
    offsets = torch.from_numpy(cell_offsets(spec)).to(where)

    @torch.inference_mode()  # type: ignore[untyped-decorator]
    def run(frame: Frame) -> Any:
        planes = torch.from_numpy(frame).to(where).permute(2, 0, 1).flip(0)[None].float()
        resized = torch.nn.functional.interpolate(planes, image.shape[2:], mode="bilinear")
        torch.div(resized, 255, out=image)
        engine.enqueue(None)  # torch's default stream
        boxes, scores = split_grid(grid, spec)
        centres = (boxes[:, :2] + offsets) / spec.side
        corners = torch.cat([centres - boxes[:, 2:4] / 2, centres + boxes[:, 2:4] / 2], 1)
        box_ids, class_ids = torch.nonzero(scores > DEFAULTS.conf, as_tuple=True)
        corners, scores = corners[box_ids], scores[box_ids, class_ids]
        kept = batched_nms(corners, scores, class_ids, DEFAULTS.iou)
        rows = torch.cat([corners, scores[:, None], class_ids[:, None]], 1)[kept].cpu().numpy()
        return rows[:, :4] * np.tile(frame.shape[1::-1], 2), rows[:, 4], rows[:, 5]

    return run  # type: ignore[no-any-return]
