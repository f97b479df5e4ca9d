"""The epochs."""

from __future__ import annotations

import copy
import time
from dataclasses import asdict
from pathlib import Path
from typing import Callable, Sequence

import torch
from torch import Tensor

from yolo_edge.artifact.checkpoint import StoredCheckpoint, UnfinishedRun
from yolo_edge.checkpoints.canonical import Canonical
from yolo_edge.checkpoints.checkpoint import darknet_encoding
from yolo_edge.checkpoints.native import save_checkpoint
from yolo_edge.datasets.image_set import ImageSet
from yolo_edge.datasets.sample import Sample
from yolo_edge.errors import TrainingError
from yolo_edge.metrics.operating_point import OperatingPoint
from yolo_edge.models.loss import TERMS, yolo_loss
from yolo_edge.progress import say
from yolo_edge.training.examples import Examples
from yolo_edge.training.initial_model import InitialModel
from yolo_edge.training.new_classes import faster_rows
from yolo_edge.training.outputs import Outputs
from yolo_edge.training.recipe import Recipe, enter_training, make_optimizer, rate_at
from yolo_edge.training.results import Epoch, TrainResult
from yolo_edge.training.validation import FEWEST_TO_SHARE, Score, score

LARGEST_GRADIENT = 10.0  # the paper's loss diverges on its first steps without a bound
LEAST_USEFUL_RECALL = 0.1


class Trainer:
    def __init__(
        self, model: InitialModel, recipe: Recipe, device: torch.device, seed: int
    ) -> None:
        self._spec, self._recipe, self._device, self._seed = model.spec, recipe, device, seed
        encoding = darknet_encoding(model.network.architecture, model.spec.resize)
        self._grid_of = Canonical(model.network, encoding)
        self._network = model.network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._is_trained, self._row_rates = model.is_trained, model.row_rates
        self._optimizer = make_optimizer(self._network, recipe)
        # Half precision pays only on tensor cores.
        self._mixed = device.type == "cuda" and torch.cuda.get_device_capability(device)[0] >= 7
        self._scaler = torch.amp.GradScaler(enabled=self._mixed)

    def run(
        self,
        samples: Sequence[Sample],
        validation: Sequence[Sample],
        out: Outputs,
        on_epoch: Callable[[Epoch], object],
    ) -> TrainResult:
        examples, total = (
            Examples(samples, self._spec, self._recipe, self._seed),
            self._recipe.epochs,
        )
        identity = self._identity(samples, validation)
        done, best, epochs, start = 0, -1.0, [], None
        if unfinished := out.load_unfinished(identity):
            done, best = unfinished.epochs, unfinished.best
            self._network.load_state_dict(unfinished.network)
            self._optimizer.load_state_dict(unfinished.optimizer)
            say(f"Resuming after epoch {done}, from {out.unfinished}.")
        elif validation and self._is_trained:
            best, start = self._score(validation).map, copy.deepcopy(self._network).cpu()
            say(f"Before training, the validation mAP is {best:.2f}.")
        for index in range(done, total):
            started = time.perf_counter()
            terms = self._train(examples, index)
            if terms is None:
                kept = f"{out.last} keeps epoch {index}" if index else "nothing was written"
                out.unfinished.unlink(missing_ok=True)  # it would only diverge again
                raise TrainingError(
                    f"The loss became NaN in epoch {index + 1}; {kept}. Train with a lower --lr."
                )
            speed = len(samples) / (time.perf_counter() - started)
            save_checkpoint(self._network, self._spec, out.last)
            if index == 0:
                out.discard_earlier_best()
            points = self._score(validation).map if validation else None
            if points is not None and points >= best:
                best = points
                save_checkpoint(self._network, self._spec, out.best)
            elif start is not None:
                save_checkpoint(start, self._spec, out.best)
            start = None
            if index + 1 < total:
                states = self._network.state_dict(), self._optimizer.state_dict()
                out.save_unfinished(UnfinishedRun(identity, index + 1, best, *states))
            epochs.append(Epoch(index + 1, total, dict(zip(TERMS, terms)), speed, points))
            on_epoch(epochs[-1])
        out.unfinished.unlink(missing_ok=True)
        best_file, best_map = (out.best, best) if validation else (None, None)
        point = self._final_point(best_file, validation or samples)
        return TrainResult(
            out.last, best_file, best_map, self._spec.names, tuple(epochs), (), point
        )

    def _final_point(self, best: Path | None, samples: Sequence[Sample]) -> OperatingPoint:
        """Of the recommended file. mAP alone would hide that its scores are too low to be used."""
        if best is None:
            labelled = [sample for sample in samples if not sample.difficult.all()]
            samples = labelled[:FEWEST_TO_SHARE]
        else:
            stored = StoredCheckpoint.from_dict(torch.load(best, "cpu", weights_only=True))
            self._network.load_state_dict(stored.state_dict)
        point = self._score(samples).point
        if point.recall < LEAST_USEFUL_RECALL:
            say(
                f"The model finds almost nothing at conf {point.conf:g}. Train for longer or on "
                "more images, or see the best threshold in `yolo-edge bench --data`."
            )
        return point

    def _identity(self, *splits: Sequence[Sample]) -> str:
        """What must be the same for a run to be resumed. The number of epochs may change."""
        data = (ImageSet.of(samples, labelled=True).fingerprint for samples in splits)
        weights = sum(tensor.double().sum().item() for tensor in self._network.parameters())
        rounded = self._recipe._replace(rate=float(f"{self._recipe.rate:.4g}"))[
            1:
        ]  # it may be fitted
        return repr((*data, asdict(self._spec), rounded, self._seed, f"{weights:.8g}"))

    def _train(self, examples: Examples, epoch: int) -> list[float] | None:
        """The mean of each loss term, or None once anything is not finite."""
        torch.manual_seed(self._seed * 100_003 + epoch)  # for dropout, also after resuming
        enter_training(self._network, self._recipe)
        sums = torch.zeros(len(TERMS))
        for step, (images, targets) in enumerate(examples.epoch(epoch)):
            progress = (epoch + step / examples.steps) / self._recipe.epochs
            self._optimizer.param_groups[0]["lr"] = rate_at(self._recipe, progress)
            sums += self._step(images, targets)
            if not sums.isfinite().all():
                return None
        sound = all(tensor.isfinite().all() for tensor in self._network.state_dict().values())
        return (sums / examples.steps).tolist() if sound else None

    def _step(self, images: Tensor, targets: Tensor) -> Tensor:
        with torch.autocast(self._device.type, enabled=self._mixed):
            prediction = self._network.predict(
                images.to(self._device, memory_format=torch.channels_last)
            )
        terms = yolo_loss(prediction, targets.to(self._device))
        self._optimizer.zero_grad()
        torch.autograd.backward(self._scaler.scale(terms.sum()))
        self._scaler.unscale_(self._optimizer)
        torch.nn.utils.clip_grad_norm_(self._network.parameters(), LARGEST_GRADIENT)
        with faster_rows(self._network, self._row_rates, self._recipe.rate):
            self._scaler.step(self._optimizer)
        self._scaler.update()
        return terms.detach().cpu()

    def _score(self, samples: Sequence[Sample]) -> Score:
        return score(self._grid_of, self._spec, samples, self._device)
