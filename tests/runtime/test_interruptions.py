"""A detector after a fork, in a signal handler and after Ctrl-C. Runs on every backend."""

import pytest

from tests.helpers import run_python

START = """
import faulthandler, os, signal, sys, threading, numpy, yolo_edge
from benchmarks.gpu_check import cases, stand_in
from yolo_edge.media.scenes import make_scene
faulthandler.dump_traceback_later(120, exit=True)
signal.signal(signal.SIGINT, signal.default_int_handler)
on_cpu = sys.argv[1].endswith(".onnx")
def open_detector():
    if on_cpu:
        return yolo_edge.Detector(sys.argv[1], threads=2)
    spec = cases.make_spec(size=32)  # the TensorRT double's callback would swallow interrupts
    return stand_in.FixedGridDetector(spec, cases.typical_grid(0, spec), device=int(sys.argv[2]))
def outcome(call):
    try:
        return list(call()) == wanted
    except yolo_edge.InferenceError as error:
        return str(error)
detector, frame = open_detector(), make_scene(228, 100, 75).frame
wanted = list(detector(frame))
assert wanted
"""


@pytest.fixture
def printed(engine, device):
    def run(program):
        done = run_python(START + program, engine, device)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout.splitlines()

    return run


@pytest.mark.parametrize("call", ["detector(frame)", "detector.submit(frame).result()"])
def test_ctrl_c_is_clean(printed, call):
    assert printed(f"""
for turn in range(20):
    try:
        threading.Timer(0.05 + turn / 999, os.kill, (os.getpid(), signal.SIGINT)).start()
        for _ in range(100_000):
            {call}
    except KeyboardInterrupt:
        pass
print(outcome(lambda: {call}))
detector.close()
""") == ["True"]


def test_in_a_handler_a_call_works_or_raises_and_close_succeeds(printed):
    assert printed("""
seen = set()
def handle(*_):
    detector.conf = 0.2
    seen.add(outcome(lambda: detector(frame)))
    detector.close()
signal.signal(signal.SIGALRM, handle)
for turn in range(10):
    detector = open_detector()
    signal.setitimer(signal.ITIMER_REAL, 0.02 + turn / 999)
    while (last := outcome(lambda: detector(frame))) is True:
        pass
    assert "closed" in last and not detector._turns._release.alive
print(any("signal handler" in str(one) for one in seen), False in seen)
""") == ["True False"]


def test_a_handler_that_closes_and_exits(printed):
    assert printed("""
signal.signal(signal.SIGALRM, lambda *_: (detector.close(), print("closed"), sys.exit(0)))
signal.setitimer(signal.ITIMER_REAL, 0.05)
while True:
    detector.submit(frame)
""") == ["closed"]


def test_close_stops_a_thread_that_keeps_calling(printed):
    (last,) = printed("""
def keep_calling():
    while (last := outcome(lambda: detector(frame))) is True:
        pass
    print(last)
threading.Thread(target=keep_calling).start()
detector.close()
""")
    assert "closed" in last


def test_after_a_fork_the_cpu_works_a_gpu_raises_and_both_close(printed, engine):
    child = printed("""
import warnings; warnings.simplefilter("ignore", DeprecationWarning)
faulthandler.cancel_dump_traceback_later()
pending, holding, forked = detector.submit(frame), threading.Event(), threading.Event()
def hold():
    with detector._turns.lock:
        holding.set(), forked.wait()
threading.Thread(target=hold).start()
holding.wait()
for calls in ([], [pending.result, lambda: detector.submit(frame).result(), detector.close]):
    if not (child := os.fork()):
        signal.alarm(60)
        for call in calls:
            print(call() if call == detector.close else outcome(call))
        sys.exit()
    assert os.waitpid(child, 0)[1] == 0
forked.set()
assert outcome(pending.result) is outcome(lambda: detector(frame)) is True
""")
    assert "before a fork" in child[0]
    assert child[1] == "True" if engine.suffix == ".onnx" else "spawn" in child[1]
    assert child[2] == "None"
