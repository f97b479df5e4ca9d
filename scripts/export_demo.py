"""Export and calibrate the demo's model for the GPU check. Run by `make demo-export`.

Usage: python -m scripts.export_demo [OUTPUT.onnx]
"""

from __future__ import annotations

import sys
import tempfile
from pathlib import Path

from benchmarks.gpu_check.cases import DEMO_EXPORT
from yolo_edge.demo.dataset import CALIBRATION_SEEDS, SHAPES_CHECKPOINT, write_split
from yolo_edge.export import export_checkpoint


def export_demo(output: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_split(Path(folder), "calib", CALIBRATION_SEEDS)
        export_checkpoint(SHAPES_CHECKPOINT, output, calib=folder)


if __name__ == "__main__":
    export_demo(Path(sys.argv[1]) if sys.argv[1:] else DEMO_EXPORT)
