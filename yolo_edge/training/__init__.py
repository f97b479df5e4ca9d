"""The `train` step: the paper's training, from nothing or from a checkpoint."""

from yolo_edge.training.api import train
from yolo_edge.training.results import Epoch, TrainResult

__all__ = ["Epoch", "TrainResult", "train"]
