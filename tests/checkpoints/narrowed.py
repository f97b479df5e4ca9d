"""The conformance networks at reduced width: all of their operators, in a few megabytes."""

import json
import math
import re
import runpy

from tests.helpers import case_hints
from tests.paths import shared

# No layer falls under 32 channels, which would take it out of INT8.
CHANNELS = {
    **dict.fromkeys((64, 128, 192, 256, 496, 512), 32),
    **dict.fromkeys((1024, 2048, 4096), 64),
}
# The inputs of fully connected and local layers are 7x7 or 3x3 positions of such channels.
WIDTHS = {
    **CHANNELS,
    **{49 * wide: 49 * CHANNELS[wide] for wide in (256, 512, 1024)},
    9 * 1024: 9 * CHANNELS[1024],
}
WIDEST_FP16_SUM = 2048  # the limit that picks out the same layers as the real one at full width
# Narrow, seeded layers amplify rounding: the resize kernel's one grey level becomes 5%, and INT8
# 39%. An engine that ignored its input would still fail, as its error is about 100%.
SEEDED_TOLERANCES = {"fp16": 0.1, "int8": 0.6}


def write_narrowed_case(name, folder):
    """Write the checkpoint; return its path and what its user must say of it."""
    case = json.loads(shared(f"checkpoints/cases/{name}.json").read_text())
    inputs_first = name.startswith("darknet-2015")  # the order of their connected weights
    case["tensors"] = [_narrowed(*row, inputs_first) for row in case["tensors"]]
    (folder / "case.json").write_text(json.dumps(case))
    checkpoint, hints = folder / case["file_name"], case_hints(case)
    maker = runpy.run_path(str(shared("checkpoints/make_checkpoint.py")))
    maker["write"](folder / "case.json", checkpoint)
    if "cfg" in case:
        cfg = re.sub(
            r"(?m)^(filters|output) *= *(\d+)",
            lambda line: f"{line[1]}={WIDTHS.get(int(line[2]), line[2])}",
            shared(f"checkpoints/{case['cfg']}").read_text(),
        )
        (folder / "narrow.cfg").write_text(cfg)
        hints["cfg"] = folder / "narrow.cfg"
    return checkpoint, hints


def _narrowed(key, shape, centre, half_width, inputs_first):
    """Fewer weights meet in each sum, so they grow, and the activations keep their size."""
    narrow = [WIDTHS.get(side, side) for side in shape]
    if len(shape) < 2 or "bias" in key:
        return key, narrow, centre, half_width
    axis = {2: 0 if inputs_first else 1, 4: 1}.get(len(shape), 2)  # local layers' is the third
    ratio = shape[axis] / narrow[axis]
    return key, narrow, centre * ratio, half_width * math.sqrt(ratio)
