"""sysfs as each board lays it out."""

INA = "sys/bus/i2c/drivers/ina3221"
MODES = """# < POWER_MODEL ID=1 NAME=old >
< POWER_MODEL ID=0 NAME=MAXN >
< POWER_MODEL ID=1 NAME=15W >"""

# The release, the GPU's devfreq name, each monitor's rails in milliamperes at 5 V, and the watts.
BOARDS = {
    "Orin Nano": (
        36,
        "17000000.gpu",
        [{"VDD_IN": 2000, "VDD_CPU_GPU_CV": 900, "VDD_SOC": 400}],
        10,
    ),
    "Xavier NX": (35, "17000000.gv11b", [{"VDD_IN": 1000, "VDD_CPU_GPU_CV": 300, "VDD_SOC": 9}], 5),
    "AGX Orin": (
        35,
        "17000000.ga10b",
        [
            {"VDD_GPU_SOC": 3000, "VDD_CPU_CV": 1000, "VIN_SYS_5V0": 800},
            {"NC": 7, "VDDQ_VDD2_1V8AO": 99},
        ],
        24,
    ),
    "AGX Thor": (
        38,
        "gpu-gpc-0",
        [{"VDD_GPU": 6000, "VDD_CPU_SOC_MSS": 2000, "VIN_SYS_5V0": 1000}],
        45,
    ),
}


def write_board(root, name):
    release, gpu, monitors, _ = BOARDS[name]
    files = {
        "proc/device-tree/model": f"NVIDIA Jetson {name}\0",
        "etc/nv_tegra_release": f"# R{release} (release), REVISION: 4.3, GCID: 1, BOARD: generic",
        "var/lib/nvpmodel/status": "pmode:0001 fmode:quiet",
        "etc/nvpmodel.conf": MODES,
        "sys/class/devfreq/15340000.vic/cur_freq": 1,
        f"sys/class/devfreq/{gpu}/cur_freq": 624_750_000,
        "sys/devices/system/cpu/cpu0/cpufreq/scaling_cur_freq": 1_510_400,
    }
    for index, zone in enumerate(
        {"cpu": 51500, "cv0": -256000, "PMIC-Die": 100000, "x": ""}.items()
    ):
        for file, value in zip(("type", "temp"), zone):
            files[f"sys/class/thermal/thermal_zone{index}/{file}"] = value
    for index, cooler in enumerate({"pwm-fan": 2, "cpufreq-cpu0": 0}.items()):
        for file, value in zip(("type", "cur_state"), cooler):
            files[f"sys/class/thermal/cooling_device{index}/{file}"] = value
    for index, rails in enumerate(monitors):
        folder = f"{INA}/1-004{index}/hwmon/hwmon{index + 1}"
        files[f"{folder}/in7_label"] = "sum of shunt voltages"
        for channel, (rail, milliamperes) in enumerate(rails.items(), 1):
            files[f"{folder}/in{channel}_label"] = rail
            files[f"{folder}/in{channel}_input"] = 5000
            files[f"{folder}/curr{channel}_input"] = milliamperes
    for path, content in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(f"{content}\n")
