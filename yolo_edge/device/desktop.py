"""A desktop GPU's sensors, from NVML."""

from __future__ import annotations

import importlib
from typing import Any

from yolo_edge.device.reading import Reading, attempt
from yolo_edge.runtime.cuda.device import open_gpu

# nvmlClocksThrottleReason: power cap, hardware slowdown, the two thermal ones, power brake.
SLOWED = 0x4 | 0x8 | 0x20 | 0x40 | 0x80


class Desktop:
    def __init__(self, device: int) -> None:
        self._nvml: Any = attempt(lambda: importlib.import_module("pynvml"))
        self._handle = attempt(lambda: self._open(device))

    def read(self) -> Reading:
        def ask(what: str, *arguments: int, unit: float = 1) -> Any:
            name = f"nvmlDeviceGet{what}"
            return attempt(lambda: getattr(self._nvml, name)(self._handle, *arguments) / unit)

        if self._handle is None:
            return Reading()
        limit, reasons = ask("EnforcedPowerLimit", unit=1e3), ask("CurrentClocksThrottleReasons")
        return Reading(
            power_mode=None if limit is None else f"{limit:.0f} W limit",
            gpu_mhz=ask("ClockInfo", self._nvml.NVML_CLOCK_SM),
            temperature_c=ask("Temperature", self._nvml.NVML_TEMPERATURE_GPU),
            throttled=None if reasons is None else bool(int(reasons) & SLOWED),
            watts=ask("PowerUsage", unit=1e3),
            gpu_memory_mb=attempt(
                lambda: self._nvml.nvmlDeviceGetMemoryInfo(self._handle).used / 1e6
            ),
        )

    def _open(self, device: int) -> Any:
        """By bus address, as NVML numbers GPUs in its own order."""
        self._nvml.nvmlInit()
        address = open_gpu(device).cuda.Device(device).pci_bus_id()
        return self._nvml.nvmlDeviceGetHandleByPciBusId(address)
