"""Frames that are already on the GPU."""

from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pytest

from tests.helpers import as_yuv, assert_same
from yolo_edge import FrameError
from yolo_edge.media.scenes import make_scene
from yolo_edge.runtime.cuda.device import open_gpu

FRAME = make_scene(228, 400, 300).frame


@contextmanager
def on_device(device, stream_flags=1, frame=FRAME, **changes):
    """A crop of a wider picture, whose upload has not run yet."""
    wide = np.pad(frame, [(0, 1), (5, 11), (0, 0)][: frame.ndim])
    with open_gpu(device) as gpu:
        memory, stream = gpu.cuda.mem_alloc(wide.nbytes), gpu.cuda.Stream(stream_flags)
        pinned = gpu.cuda.pagelocked_empty_like(wide)
        pinned[:] = wide
        gpu.cuda.memcpy_htod_async(memory, pinned, stream)
    interface = {"shape": frame.shape, "typestr": "|u1", "strides": wide.strides, "version": 3}
    interface.update(data=(int(memory) + 5 * wide.strides[1], False), stream=stream.handle)
    yield SimpleNamespace(__cuda_array_interface__={**interface, **changes})
    with gpu:
        stream.synchronize()
        del memory, stream, pinned


def test_it_is_read_in_place_after_its_stream(open_detector, device, driver):
    detector = open_detector()
    wanted = detector(FRAME)
    with on_device(device) as frame:
        assert_same(detector(frame), wanted)
        driver.reset()
        assert_same(detector.submit(frame).result(), wanted)
        assert not [call for call in driver.calls() if "Memcpy" in call]


@pytest.mark.parametrize("color", ["nv12", "i420"])
@pytest.mark.parametrize("roi", [None, (21, 3, 390, 297)])
def test_planar_frames_with_padded_rows(open_detector, device, color, roi):
    detector, (coded, as_bgr) = open_detector(conf=0.001), as_yuv(FRAME, color)
    with on_device(device, frame=coded) as frame:
        assert_same(detector(frame, color, roi=roi), detector(as_bgr, roi=roi))


def test_torchs_frames_name_no_stream_and_wait_for_the_default_one(open_detector, device):
    detector = open_detector()
    with on_device(device, stream_flags=0) as frame:
        del frame.__cuda_array_interface__["stream"]
        assert_same(detector(frame), detector(FRAME))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"typestr": "<f4"}, "uint8"),
        ({"shape": (3, 300, 400)}, "channels last"),
        ({"strides": (400, 1, 120000)}, "contiguous"),
        ({"strides": (-1200, 3, 1)}, "contiguous"),
        ({"data": (FRAME.ctypes.data, False)}, "not in the memory"),
    ],
)
def test_what_the_kernel_cannot_read_is_refused(open_detector, device, changes, message):
    detector = open_detector()
    with on_device(device, **changes) as frame, pytest.raises(FrameError, match=message):
        detector(frame)
    assert len(detector(FRAME)) == 3


def test_another_gpus_frame_is_refused(open_detector, device):
    with on_device(1 - device) as frame, pytest.raises(FrameError, match=f"GPU {device}"):
        open_detector()(frame)


def test_submit_returns_before_the_gpu_has_run(open_detector, driver):
    detector = open_detector()
    driver.reset()
    pending = detector.submit(FRAME)
    assert "cuStreamSynchronize" not in driver.calls()
    assert len(pending.result()) == 3
