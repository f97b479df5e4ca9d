"""The real pycuda and the product's loop over the stand-in driver.

The `driver` fixture fails any test that breaks a rule, leaks, or leaves a context pushed.
"""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest

from benchmarks.gpu_check.cases import DEMO_EXPORT, make_spec, typical_grid
from benchmarks.gpu_check.stand_in import FixedGridDetector
from tests.gpu_sim.control import DESKTOP, OUT_OF_MEMORY
from tests.helpers import assert_same, build_as
from yolo_edge import Detector, InferenceError, SetupError
from yolo_edge.media.scenes import make_scene
from yolo_edge.runtime.cuda import backend
from yolo_edge.runtime.cuda.backend import FrameLoop
from yolo_edge.runtime.cuda.device import open_gpu

FRAME = make_scene(228, 400, 300).frame
CONTEXT = {"cuCtxPushCurrent_v2": 1, "cuCtxPopCurrent_v2": 1}
CAPTURE_CALLS = ("cuStreamBeginCapture_v2", "cuStreamEndCapture", "cuGraphInstantiateWithFlags")


@pytest.fixture
def copying_every_row(monkeypatch):
    """As for Pillow's rule. `test_thinned_frames.py` has the other way."""
    monkeypatch.setattr(backend, "rows_worth_thinning_to", lambda *_: None)


@pytest.mark.usefixtures("copying_every_row")
@pytest.mark.parametrize(
    ("wait", "waits"),
    [
        ("spin", {"cuStreamQuery": 2}),  # the stand-in is never ready at the first
        ("sleep", {"cuEventRecord": 1, "cuEventSynchronize": 1}),
    ],
)
@pytest.mark.parametrize(("size", "pieces"), [((640, 480), 0), ((800, 600), 1), ((1440, 1080), 2)])
def test_a_frame_is_one_launch_one_wait_and_no_allocation(
    open_detector, driver, device, wait, waits, size, pieces
):
    detector, frame = open_detector(wait=wait), make_scene(228, *size).frame
    detector(frame)
    driver.reset()
    assert len(detector(frame)) == 3
    upload = {"cuMemcpyHtoDAsync_v2": pieces} if device == DESKTOP and pieces else {}
    calls = {name: count for name, count in driver.calls().items() if name.startswith("cu")}
    assert calls == {**CONTEXT, **upload, "cuGraphLaunch": 1, **waits}


@pytest.mark.usefixtures("copying_every_row")
def test_buffers_grow_only_for_a_larger_frame_and_nothing_is_captured_again(open_detector, driver):
    detector = open_detector()
    driver.reset()
    for size, allocations in ((100, 0), (900, 1), (300, 1), (900, 1)):
        detector(np.zeros((size, size, 3), np.uint8))
        assert driver.calls().get("cuMemHostAlloc", 0) == allocations
    assert not driver.calls().keys() & {*CAPTURE_CALLS, "cuLaunchKernel"}


def test_nothing_leaks_over_100_opens_and_closes_on_other_threads(engine, device, driver):
    before = driver.live_resources()
    with ThreadPoolExecutor(1) as opener, ThreadPoolExecutor(1) as closer:
        detectors = []  # kept, so that close() alone must free everything
        for _ in range(100):
            detectors.append(opener.submit(Detector, engine, device=device).result())
            closer.submit(detectors[-1].close).result()
    assert driver.live_resources() == before


def test_a_forgotten_detector_is_freed(engine, device, driver):
    before = driver.live_resources()
    Detector(engine, device=device)
    assert driver.live_resources() == before


@pytest.mark.filterwarnings("ignore:CUDA graph capture failed")
@pytest.mark.parametrize("precision", ["fp32", "int8"])  # whole, and split
def test_any_call_may_fail_while_opening(precision, device, driver, tmp_path):
    options = {"backend": "tensorrt", "device": device}
    engine = build_as(DEMO_EXPORT, tmp_path / "demo.engine", precision, **options)
    driver.reset()
    Detector(engine, device=device, wait="sleep").close()
    releases = ("Free", "Destroy", "Unload", "Pop", "IsCapturing", "sim_")
    calls = {c: n for c, n in driver.calls().items() if not any(word in c for word in releases)}
    assert len(calls) > 10
    before = driver.live_resources()

    def attempt():
        try:
            with Detector(engine, device=device, wait="sleep") as detector:
                return len(detector(FRAME))
        except (SetupError, InferenceError, ValueError) as error:
            return error  # held, with its traceback, while the leak is looked for

    with ThreadPoolExecutor(1) as other_thread:
        for call, count in calls.items():
            # The last push is close()'s own, and without it nothing can be freed.
            for after in range(count - ("Push" in call)):
                driver.reset()
                driver.fail(call, after)
                outcome = other_thread.submit(attempt).result()
                assert outcome == 3 or type(outcome).__module__ == "yolo_edge.errors", call
                assert (driver.violations(), driver.live_resources()) == ([], before), (call, after)


@pytest.mark.parametrize("call", CAPTURE_CALLS)
def test_without_capture_the_boxes_are_the_same(open_detector, driver, call):
    wanted = open_detector()(FRAME)
    driver.fail(call)
    with pytest.warns(RuntimeWarning, match="capture failed"):
        detector = open_detector()
    driver.reset()
    assert_same(detector(FRAME), wanted)
    assert driver.calls()["cuLaunchKernel"] == 2


@pytest.mark.parametrize(("disturb", "breaks"), [("mem_alloc", False), ("synchronize", True)])
def test_another_threads_cuda_calls_during_capture(monkeypatch, recwarn, disturb, breaks):
    enqueue, spec = FrameLoop._enqueue, make_spec(size=32)

    def other_thread(cuda):
        with gpu:
            if disturb == "mem_alloc":
                cuda.mem_alloc(16).free()
            else:
                with suppress(cuda.Error):
                    cuda.Context.synchronize()

    def disturbed(loop):
        with ThreadPoolExecutor(1) as pool:
            pool.submit(other_thread, gpu.cuda).result()
        enqueue(loop)

    gpu = open_gpu(DESKTOP)
    monkeypatch.setattr(FrameLoop, "_enqueue", disturbed)
    with FixedGridDetector(spec, typical_grid(0, spec)) as detector:
        assert len(detector(FRAME)) > 0
    assert bool(recwarn) == breaks


@pytest.mark.usefixtures("copying_every_row")
@pytest.mark.parametrize(
    "call", ["cuMemHostAlloc", "cuMemcpyHtoDAsync_v2", "cuGraphLaunch", "cuStreamQuery"]
)
def test_a_failed_frame_leaves_it_usable(open_detector, driver, call):
    detector = open_detector()
    wanted = detector(FRAME)
    driver.fail(call, status=OUT_OF_MEMORY)
    with pytest.raises(InferenceError, match="failed"):
        detector(np.zeros((700, 700, 3), np.uint8))
    assert len(detector(np.zeros((800, 800, 3), np.uint8))) == 0
    assert_same(detector(FRAME), wanted)


def test_closing_frees_everything_though_the_gpu_has_failed(engine, device, driver):
    before = driver.live_resources()
    detector = Detector(engine, device=device)
    driver.fail("cuStreamQuery")
    detector.close()
    assert driver.live_resources() == before


def test_a_device_that_is_not_there(open_detector):
    with pytest.raises(SetupError, match="from 0 to 1"):
        open_detector(device=2)
