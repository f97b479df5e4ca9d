"""What every backend must do. Runs on the CPU and, with --gpu-sim, on both kinds of GPU."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import pytest

from tests.helpers import as_yuv, assert_same, run_python
from yolo_edge import FrameError, InferenceError, InputError
from yolo_edge.media.scenes import SHAPE_NAMES, make_scene

SCENE = make_scene(228, 400, 300)  # one of each shape
FRAME = SCENE.frame


def assert_finds(found, scene):
    assert sorted(found.class_ids) == sorted(scene.class_ids)
    boxes = found.boxes[np.argsort(found.class_ids)]
    wanted = scene.boxes[np.argsort(scene.class_ids)]
    np.testing.assert_allclose(boxes, wanted, atol=0.05 * max(scene.frame.shape))


def test_finds_the_shapes(open_detector):
    detector = open_detector()
    found = detector(FRAME)
    assert_finds(found, SCENE)
    assert detector.names == SHAPE_NAMES
    assert [a.dtype for a in (found.boxes, found.scores, found.class_ids)] == [
        np.float32,
        np.float32,
        np.int32,
    ]
    assert (np.diff(found.scores) <= 0).all()


def test_frames_of_any_size_in_any_order(open_detector):
    detector = open_detector()
    first = detector(FRAME)
    for size in ((1920, 1440), (200, 150), (801, 599)):
        assert_finds(detector(make_scene(228, *size).frame), make_scene(228, *size))
    assert len(detector(np.full((1, 1, 3), 70, np.uint8))) == 0
    assert_same(detector(FRAME), first)


def test_colour_orders_agree(open_detector):
    detector = open_detector(conf=0.001)
    wanted = detector(FRAME)
    for color in ("rgb", "bgra", "rgba"):
        frame = cv2.cvtColor(FRAME, getattr(cv2, f"COLOR_BGR2{color.upper()}"))
        assert_same(detector(frame, color=color), wanted)
    gray = FRAME.max(axis=2)
    assert_same(detector(gray, color="gray"), detector(np.dstack([gray] * 3)))
    for color in ("yuyv", "uyvy"):
        frame = cv2.cvtColor(FRAME, getattr(cv2, f"COLOR_BGR2YUV_{color.upper()}"))
        as_bgr = cv2.cvtColor(frame, getattr(cv2, f"COLOR_YUV2BGR_{color.upper()}"))
        assert_same(detector(frame, color=color), detector(as_bgr))


@pytest.mark.parametrize("color", ["nv12", "i420"])
@pytest.mark.parametrize("size", [(400, 300), (1282, 962)])  # in I420, V then starts mid-row
def test_planar_frames_give_what_opencvs_conversion_does(open_detector, color, size):
    detector = open_detector(conf=0.001)
    frame, as_bgr = as_yuv(cv2.resize(FRAME, size), color)
    own, wanted = detector.new_frame(size[1], size[0], color), detector(as_bgr)
    own[:] = frame
    for given in (frame, own, np.pad(frame, [(0, 0), (3, 7)])[:, 3:-7]):
        assert_same(detector(given, color), wanted)
    assert_finds(wanted[wanted.scores > 0.3], make_scene(228, *size))
    for bad, message in ((frame[1:], r"H\*3/2"), (frame[:, 1:], "even"), (FRAME, r"H\*3/2")):
        with pytest.raises(FrameError, match=message):
            detector(bad, color)
    with pytest.raises(FrameError, match="even"):
        detector.new_frame(301, 400, color)


@pytest.mark.parametrize("color", ["bgr", "yuyv", "nv12", "i420"])
@pytest.mark.parametrize("corner", [(100, 60), (133, 171)])
def test_a_region_is_answered_in_the_frames_pixels(open_detector, color, corner):
    detector, (x, y) = open_detector(), corner
    frame = as_bgr = np.pad(FRAME, [(y, 200 - y), (x, 300 - x), (0, 0)], "reflect")
    if color != "bgr":
        frame, as_bgr = as_yuv(frame, color)
    own, roi = detector.new_frame(500, 700, color), (x, y, x + 400, y + 300)
    own[:] = frame
    wanted = detector(as_bgr[y : y + 300, x : x + 400])
    assert_finds(wanted, SCENE)
    wanted.boxes[:] += np.float32([x, y, x, y])
    assert_same(detector(frame, color, roi=roi), wanted)
    assert_same(detector.submit(own, color, roi=np.add(roi, [0.5, 0.5, -0.5, 0])).result(), wanted)


def test_a_region_is_cut_to_the_frame_and_must_cover_some(open_detector):
    detector = open_detector()
    assert_same(detector(FRAME, roi=(-5, -5, 999, 999)), detector(FRAME))
    for roi in (
        (400, 0, 500, 9),
        (9, 9, 5, 20),
        (0, 0, 9),
        (0, 0, np.nan, 9),
        (0, 0, 0.5, 1),
        "1299",
    ):
        with pytest.raises(FrameError, match="roi is"):
            detector(FRAME, roi=roi)


def test_a_result_may_be_waited_for_with_a_timeout(open_detector, monkeypatch):
    detector = open_detector()
    wanted, pending = detector(FRAME), detector.submit(FRAME)
    with monkeypatch.context() as patched:
        patched.setattr(detector._turns._backend, "is_done", lambda: False)
        for timeout in (0, 0.01):
            with pytest.raises(TimeoutError):
                pending.result(timeout)
    with detector._turns.lock, ThreadPoolExecutor(1) as pool:  # as if another thread were calling
        assert isinstance(pool.submit(pending.result, 0.01).exception(), TimeoutError)
    with pytest.raises(InputError, match="timeout"):
        pending.result(-1)
    assert_same(pending.result(timeout=60), wanted)
    assert_same(pending.result(0), wanted)


def test_any_strides_and_read_only_frames(open_detector):
    detector = open_detector()
    wanted = detector(FRAME)
    padded = np.pad(FRAME, [(0, 0), (3, 4), (0, 0)])
    read_only = np.frombuffer(FRAME.tobytes(), np.uint8).reshape(FRAME.shape)
    for frame in (padded[:, 3:-4], np.asfortranarray(FRAME), FRAME[::-1].copy()[::-1], read_only):
        assert_same(detector(frame), wanted)
    assert_same(detector(FRAME[..., ::-1], color="rgb"), wanted)


def test_the_detectors_own_frames(open_detector):
    detector = open_detector()
    own, other = detector.new_frame(300, 400), detector.new_frame(300, 400)
    own[:] = FRAME
    assert len(detector(other)) == 0
    assert_same(detector(own), detector(FRAME))
    assert_same(detector(own[:, 50:]), detector(FRAME[:, 50:]))
    detector.close()
    np.testing.assert_array_equal(own, FRAME)


def test_results_belong_to_the_caller(open_detector):
    detector = open_detector()
    found = detector(FRAME)
    detector(make_scene(1, 400, 300).frame)
    detector.close()
    assert_finds(found, SCENE)


def test_thresholds_at_their_ends(open_detector):
    unlimited = open_detector(conf=0, iou=1, max_detections=None)
    everything = unlimited(FRAME)
    grid = unlimited.last_grid()
    assert len(everything) == (grid[..., [4, 9], None] * grid[..., None, 10:] > 0).sum()
    assert (everything.boxes >= 0).all()
    assert (everything.boxes <= [400, 300, 400, 300]).all()
    best = open_detector(conf=0, iou=1, max_detections=5)(FRAME)
    np.testing.assert_array_equal(best.scores, everything.scores[:5])
    assert len(open_detector(conf=0, iou=0)(FRAME)) < len(everything)
    assert open_detector(conf=1)(np.zeros_like(FRAME)).boxes.shape == (0, 4)


@pytest.mark.parametrize("wait", ["spin", "sleep"])
def test_threads_get_what_one_does(open_detector, wait):
    detector = open_detector(wait=wait, threads=1)
    frames = [make_scene(seed, 200 + 7 * seed, 150).frame for seed in range(24)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(detector, frames))
    for found, frame in zip(together, frames):
        assert_same(found, detector(frame))


@pytest.mark.parametrize(
    ("frame", "color", "message"),
    [
        (None, "bgr", "failed OpenCV read"),
        (FRAME.tolist(), "bgr", "numpy array"),
        (FRAME / 255, "bgr", "uint8, not float64"),
        (FRAME[np.newaxis], "bgr", "HxWx3"),
        (FRAME.transpose(2, 0, 1), "bgr", "channels last"),
        (FRAME[..., 0], "bgr", "color="),
        (FRAME, "gray", "must be HxW,"),
        (FRAME[0, 0], "gray", "must be HxW,"),
        (FRAME[:0], "bgr", "400x0"),
        (np.zeros((1, 16385), np.uint8), "gray", "16384"),
        (FRAME[:, :3, :2], "yuyv", "even"),
        (FRAME, "nv21", "one of bgr"),
    ],
)
def test_a_bad_frame_is_refused_and_the_next_one_works(open_detector, frame, color, message):
    detector = open_detector()
    with pytest.raises(FrameError, match=message):
        detector(frame, color=color)
    assert_finds(detector(FRAME), SCENE)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("conf", 20), ("conf", float("nan")), ("conf", "0.2"), ("iou", -0.1), ("device", -1)],
        *[("max_detections", 0), ("max_detections", 1.5), ("threads", 0), ("wait", "poll")],
    ],
)
def test_bad_options_are_named(open_detector, name, value):
    with pytest.raises(InputError, match=name):
        open_detector(**{name: value})


def test_closing_twice_and_use_after_close(open_detector):
    with open_detector() as detector:
        detector.close()
    with pytest.raises(InferenceError, match="closed"):
        detector(FRAME)


def test_exit_without_close_is_silent(engine, device):
    program = (
        "import sys, threading, yolo_edge\n"
        "def start():\n"
        "    global detector, frame\n"
        "    detector = yolo_edge.Detector(sys.argv[1], device=int(sys.argv[2]))\n"
        "    frame = detector.new_frame(8, 8)\n"
        "thread = threading.Thread(target=start); thread.start(); thread.join()\n"
        "print(len(detector(frame)))"
    )
    run = run_python(program, engine, device)
    assert (run.returncode, run.stdout, run.stderr) == (0, "0\n", "")


def test_a_detector_on_each_of_several_threads(open_detector):
    def run(_):
        with open_detector(threads=1) as detector:
            return [detector(FRAME) for _ in range(10)][-1]

    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(run, range(4)):
            assert_finds(found, SCENE)


def test_settings_change_between_frames(open_detector):
    detector = open_detector(classes=["SQUARE", 2])
    assert sorted(detector(FRAME).class_ids) == [1, 2]
    worst = detector(FRAME).class_ids[-1]
    detector.classes, detector.max_detections = [worst], 1
    assert detector(FRAME).class_ids.tolist() == [worst]  # the limit counts only that class
    detector.classes = []
    assert len(detector(FRAME)) == 0
    detector.classes, detector.max_detections, detector.conf, detector.iou = None, None, 0.001, 0.9
    assert_same(detector(FRAME), open_detector(conf=0.001, iou=0.9, max_detections=None)(FRAME))
    for name, value in (("conf", 2), ("classes", ["dog"]), ("classes", [3]), ("iou", None)):
        with pytest.raises(InputError, match=name):
            setattr(detector, name, value)
    assert (detector.conf, detector.classes) == (0.001, None)


def test_submitted_frames_keep_their_own_results(open_detector):
    detector = open_detector()
    frames = [make_scene(seed, 300 + 200 * seed, 600).frame for seed in range(4)]
    wanted, pending = list(map(detector, frames)), []
    for frame in frames:
        pending.append(detector.submit(frame))
        frame[:] = 0  # a camera reuses its buffer
    detector.conf = 1
    assert len(detector(FRAME)) == 0
    detector.conf = 0.2
    last = detector.submit(FRAME)
    detector.close()
    assert_finds(last.result(), SCENE)
    for submitted, found in reversed(list(zip(pending, wanted))):
        assert_same(submitted.result(), found)


def test_stages_are_timed_and_leave_it_usable(open_detector):
    detector = open_detector()
    assert list(detector.time_stages(FRAME))[-3:] == ["preprocess", "network", "decode"]
    assert_finds(detector(FRAME), SCENE)


@pytest.mark.slow
def test_memory_is_flat_over_100000_frames(open_detector):
    detector, resident = open_detector(), []
    frames = [make_scene(seed, 100 + seed, 100).frame for seed in range(50)]
    for _ in range(10):
        for index in range(10_000):
            detector(frames[index % 50]) if index % 4 else detector.submit(frames[index % 50])
        resident.append(4096 * int(Path("/proc/self/statm").read_text().split()[1]))
    assert resident[-1] - resident[0] < 1e6


def test_a_threshold_for_each_class(open_detector):
    frame = make_scene(228, 400, 300).frame
    every = open_detector(conf=0.001, max_detections=None)(frame)
    given = {"CIRCLE": 1, 1: 0.001}
    detector = open_detector(conf=given, max_detections=3)
    given[1] = 1  # the detector has its own copy
    wanted = every[every.scores > np.float32([1, 0.001, 0.2])[every.class_ids]]
    assert list(detector(frame)) == list(detector.submit(frame).result()) == list(wanted[:3])
    assert (set(wanted.class_ids), dict(detector.conf)) == ({1, 2}, {"CIRCLE": 1, 1: 0.001})
    for bad, message in (({"disc": 0.5}, "no class 'disc'"), ({"circle": 2}, "from 0 to 1")):
        with pytest.raises(InputError, match=message):
            detector.conf = bad
    detector.conf = 0.2
    assert sorted(detector(frame).class_ids) == [0, 1, 2]
