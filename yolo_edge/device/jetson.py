"""A Jetson's identity and sensors, from files that need no root."""

from __future__ import annotations

import re
from pathlib import Path

from yolo_edge.device.reading import Reading, attempt
from yolo_edge.runtime.cuda import host
from yolo_edge.runtime.cuda.host import read_system_file

JETPACKS = {32: 4, 34: 5, 35: 5, 36: 6, 38: 7, 39: 7}  # by Jetson Linux release
GPU_NAMES = ("gpu", "ga10b", "gv11b")
THROTTLES = ("cpufreq", "devfreq", "throttle", "balanced")  # a fan is a cooling device too


class Jetson:
    def __init__(self) -> None:
        self.model = read_system_file("proc/device-tree/model")
        release = re.match(
            r"# R(\d+).*?REVISION: ([\d.]+)", read_system_file("etc/nv_tegra_release") or ""
        )
        self.linux = f"{release[1]}.{release[2]}" if release else None
        self.jetpack = JETPACKS.get(int(release[1])) if release else None
        self._overcurrent_events = self._count_overcurrent_events()

    def read(self) -> Reading:
        gpus = [p for p in self._find("sys/class/devfreq/*") if any(n in p.name for n in GPU_NAMES)]
        gpus.sort(key=lambda path: "nvd" in path.name)  # Thor's video clock is named for the GPU
        cpus = self._find("sys/devices/system/cpu/cpu*/cpufreq/scaling_cur_freq")
        return Reading(
            power_mode=host.power_mode(),
            gpu_mhz=_highest([gpu / "cur_freq" for gpu in gpus[:1]], 1e6),
            cpu_mhz=_highest(cpus, 1e3),
            temperature_c=self._temperature(),
            throttled=self._throttled(),
            watts=attempt(self._watts),
        )

    def _temperature(self) -> float | None:
        zones = self._find("sys/class/thermal/thermal_zone*")
        # The power chip's zone is a constant, and a unit that is off reads -256.
        real = [
            zone / "temp" for zone in zones if "PMIC" not in (read_system_file(zone / "type") or "")
        ]
        hottest = _highest(real, 1e3)
        return hottest if hottest is not None and hottest > -100 else None

    def _throttled(self) -> bool | None:
        """By heat now, or by over-current since the last reading."""
        states = [
            device / "cur_state"
            for device in self._find("sys/class/thermal/cooling_device*")
            if any(word in (read_system_file(device / "type") or "") for word in THROTTLES)
        ]
        level = _highest(states, 1)
        before, now = self._overcurrent_events, self._count_overcurrent_events()
        self._overcurrent_events = now
        if before is not None and now is not None:
            return now > before or bool(level)
        return None if level is None else level > 0

    def _count_overcurrent_events(self) -> int | None:
        """Since boot. Each slows the clocks briefly, and no cooling device shows it."""
        counters = self._find("sys/class/hwmon/hwmon*/oc[1-3]_event_cnt")
        if not counters:
            return None
        return attempt(lambda: sum(int(path.read_text()) for path in counters))

    def _watts(self) -> float | None:
        rails = {}
        for label in self._find("sys/bus/i2c/drivers/ina3221/*/hwmon/hwmon*/in[1-3]_label"):
            channel, name = label.name[2], label.read_text().strip()
            if name != "NC":
                rails[name] = [label.with_name(f"{kind}{channel}_input") for kind in ("in", "curr")]
        # Where there is a total, the other rails are parts of it. So is memory's, of VIN_SYS_5V0.
        counted = ["VDD_IN"] if "VDD_IN" in rails else [n for n in rails if "VDDQ" not in n]
        pairs = [[float(path.read_text()) for path in rails[name]] for name in counted]
        return sum(volts * amperes for volts, amperes in pairs) / 1e6 if pairs else None

    def _find(self, pattern: str) -> list[Path]:
        return attempt(lambda: sorted(host.ROOT.glob(pattern))) or []


def _highest(paths: list[Path], unit: float) -> float | None:
    values = [attempt(lambda: float(path.read_text()) / unit) for path in paths]  # noqa: B023
    return max((value for value in values if value is not None), default=None)
