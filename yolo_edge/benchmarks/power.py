"""The sensors, while one model runs alone: they average over longer than a turn of the timing."""

from __future__ import annotations

import time
from concurrent.futures import ThreadPoolExecutor
from statistics import mean
from typing import Any, Callable

from yolo_edge.benchmarks.latency import Camera
from yolo_edge.device.reading import Reading

SETTLING_SECONDS, SECONDS, READINGS = 1.0, 2.0, 20
SUMMARIES: dict[str, Callable[[list[Any]], Any]] = {
    "gpu_mhz": mean,
    "cpu_mhz": mean,
    "watts": mean,
}  # the rest report their worst


def measure_load(
    run: Callable[[], object], read: Callable[[], Reading], fps: float | None
) -> dict[str, Any]:
    if read() == Reading():
        return {**Reading()._asdict(), "joules_per_frame": None}

    def watch() -> list[Reading]:
        time.sleep(SETTLING_SECONDS)
        readings = []
        for _ in range(READINGS):
            time.sleep(SECONDS / READINGS)
            readings.append(read())
        return readings

    camera, frames, start = Camera(fps), 0, time.perf_counter()
    with ThreadPoolExecutor(1) as pool:
        watching = pool.submit(watch)
        while not frames or not watching.done():
            camera.wait()
            run()
            frames += 1
    seconds_per_frame = (time.perf_counter() - start) / frames
    load = {}
    for name, column in zip(Reading._fields, zip(*watching.result())):
        known = [value for value in column if value is not None]
        load[name] = SUMMARIES.get(name, max)(known) if known else None
    return {**load, "joules_per_frame": load["watts"] and load["watts"] * seconds_per_frame}
