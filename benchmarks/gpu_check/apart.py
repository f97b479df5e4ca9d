"""Work in a process of its own, so that even a crash of TensorRT costs only one row."""

from __future__ import annotations

import multiprocessing
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from typing import Callable, TypeVar

from benchmarks.gpu_check.correctness import CheckError, fail_when_capture_fails
from benchmarks.gpu_check.few_sms import confine

T = TypeVar("T")


def run_apart(work: Callable[[], T], device: int = 0, multiprocessors: int = 0) -> T:
    """On so many of the device's SMs, or with 0 on all of them."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        try:
            return pool.submit(_in_the_child, work, device, multiprocessors).result()
        except BrokenProcessPool:
            raise CheckError("it crashed, or was killed for lack of memory") from None


def _in_the_child(work: Callable[[], T], device: int, multiprocessors: int) -> T:
    fail_when_capture_fails()
    if multiprocessors:
        confine(device, multiprocessors)
    return work()
