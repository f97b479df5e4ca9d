"""Exporting a module that is already in memory, as at the end of a training script."""

from pathlib import Path

from own_module import SmallYolo

from yolo_edge.export import export_module

HERE = Path(__file__).parent

model = SmallYolo(classes=3)
names = ["cone", "pallet", "person"]
print(export_module(model, HERE / "own_module.yaml", HERE / "from_python.onnx", names=names))
