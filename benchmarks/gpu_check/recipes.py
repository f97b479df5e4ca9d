"""What a user would write around an engine without yolo-edge."""

from __future__ import annotations

from typing import Any, Callable

import cv2
import numpy as np

from benchmarks.gpu_check.correctness import DEFAULTS, Skipped, cuda_torch
from yolo_edge.runtime.decode import Floats
from yolo_edge.runtime.device import Gpu
from yolo_edge.runtime.frames import Frame
from yolo_edge.runtime.gpu import Engine
from yolo_edge.spec import ModelSpec

Recipe = Callable[[Frame], Any]  # returns boxes, scores and classes on the host


def opencv_recipe(gpu: Gpu, spec: ModelSpec, engine: Engine) -> Recipe:
    """As NVIDIA's Python samples: CPU preprocessing, pinned copies, one stream, CPU decoding.

    Needs the context current, now and when it is called.
    """
    cuda, stream = gpu.cuda, gpu.cuda.Stream()
    image, grid = (
        cuda.pagelocked_empty(s, np.float32) for s in (spec.input_shape, spec.grid_shape)
    )
    device_image, device_grid = cuda.mem_alloc(image.nbytes), cuda.mem_alloc(grid.nbytes)
    engine.bind(int(device_image), int(device_grid))
    offsets = _cell_offsets(spec)

    def run(frame: Frame) -> Any:
        rgb = cv2.cvtColor(cv2.resize(frame, (spec.width, spec.height)), cv2.COLOR_BGR2RGB)
        np.copyto(image[0], rgb.transpose(2, 0, 1).astype(np.float32) / 255)
        cuda.memcpy_htod_async(device_image, image, stream)
        engine.enqueue(stream)
        cuda.memcpy_dtoh_async(grid, device_grid, stream)
        stream.synchronize()
        boxes, scores = _split(grid, spec)
        box_ids, class_ids = np.nonzero(scores > DEFAULTS.conf)
        boxes, scores = boxes[box_ids], scores[box_ids, class_ids]
        corners = (boxes[:, :2] + offsets[box_ids]) / spec.side - boxes[:, 2:4] / 2
        rectangles = np.hstack([corners, boxes[:, 2:4]]) * np.tile(frame.shape[1::-1], 2)
        apart = rectangles + np.outer(class_ids, (1e5, 0, 0, 0))  # NMS within each class
        kept = list(np.ravel(cv2.dnn.NMSBoxes(apart.tolist(), scores, 0, DEFAULTS.iou)))
        return rectangles[kept], scores[kept], class_ids[kept]

    return run


def torch_recipe(device: int, spec: ModelSpec, engine: Engine) -> Recipe:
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
    offsets = torch.from_numpy(_cell_offsets(spec)).to(where)

    @torch.inference_mode()  # type: ignore[untyped-decorator]
    def run(frame: Frame) -> Any:
        planes = torch.from_numpy(frame).to(where).permute(2, 0, 1).flip(0)[None].float()
        resized = torch.nn.functional.interpolate(planes, image.shape[2:], mode="bilinear")
        torch.div(resized, 255, out=image)
        engine.enqueue(None)  # torch's default stream
        boxes, scores = _split(grid, spec)
        centres = (boxes[:, :2] + offsets) / spec.side
        corners = torch.cat([centres - boxes[:, 2:4] / 2, centres + boxes[:, 2:4] / 2], 1)
        box_ids, class_ids = torch.nonzero(scores > DEFAULTS.conf, as_tuple=True)
        corners, scores = corners[box_ids], scores[box_ids, class_ids]
        kept = batched_nms(corners, scores, class_ids, DEFAULTS.iou)
        rows = torch.cat([corners, scores[:, None], class_ids[:, None]], 1)[kept].cpu().numpy()
        return rows[:, :4] * np.tile(frame.shape[1::-1], 2), rows[:, 4], rows[:, 5]

    return run  # type: ignore[no-any-return]


def _split(grid: Any, spec: ModelSpec) -> tuple[Any, Any]:
    """Boxes (N, 5) and scores (N, C), in numpy or torch."""
    cells = grid.reshape(spec.side**2, -1)
    boxes = cells[:, : 5 * spec.boxes].reshape(-1, spec.boxes, 5)
    scores = boxes[:, :, 4:] * cells[:, None, 5 * spec.boxes :]
    return boxes.reshape(-1, 5), scores.reshape(-1, spec.classes)


def _cell_offsets(spec: ModelSpec) -> Floats:
    rows, columns = np.divmod(np.arange(spec.box_count) // spec.boxes, spec.side)
    return np.stack([columns, rows], axis=1).astype(np.float32)
