"""The epochs."""

from __future__ import annotations

import time
from dataclasses import asdict
from typing import Callable, Sequence

import torch
from torch import Tensor

from yolo_edge.artifact.checkpoint import UnfinishedRun
from yolo_edge.checkpoints.canonical import Canonical
from yolo_edge.checkpoints.checkpoint import darknet_encoding
from yolo_edge.checkpoints.native import save_checkpoint
from yolo_edge.datasets.image_set import ImageSet
from yolo_edge.datasets.sample import Sample
from yolo_edge.errors import TrainingError
from yolo_edge.media.images import read_image
from yolo_edge.media.prefetch import prefetch
from yolo_edge.metrics.average_precision import mean_ap
from yolo_edge.metrics.scoring import SCORING, truths_for
from yolo_edge.models.loss import TERMS, yolo_loss
from yolo_edge.progress import say
from yolo_edge.runtime.decode import decode
from yolo_edge.runtime.preprocess import float_input
from yolo_edge.training.examples import Examples
from yolo_edge.training.initial_model import InitialModel
from yolo_edge.training.outputs import Outputs
from yolo_edge.training.recipe import Recipe, enter_training, make_optimizer, rate_at
from yolo_edge.training.results import Epoch, TrainResult

LARGEST_GRADIENT = 10.0  # the paper's loss diverges on its first steps without a bound


class Trainer:
    def __init__(
        self, model: InitialModel, recipe: Recipe, device: torch.device, seed: int
    ) -> None:
        self._spec, self._recipe, self._device, self._seed = model.spec, recipe, device, seed
        encoding = darknet_encoding(model.network.architecture, model.spec.resize)
        self._grid_of = Canonical(model.network, encoding)
        self._network = model.network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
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
        done, best, epochs = 0, -1.0, []
        if unfinished := out.load_unfinished(identity):
            done, best = unfinished.epochs, unfinished.best
            self._network.load_state_dict(unfinished.network)
            self._optimizer.load_state_dict(unfinished.optimizer)
            say(f"Resuming after epoch {done}, from {out.unfinished}.")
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
            points = self._validate(validation) if validation else None
            if points is not None and points > best:
                best = points
                save_checkpoint(self._network, self._spec, out.best)
            if index + 1 < total:
                states = self._network.state_dict(), self._optimizer.state_dict()
                out.save_unfinished(UnfinishedRun(identity, index + 1, best, *states))
            epochs.append(Epoch(index + 1, total, dict(zip(TERMS, terms)), speed, points))
            on_epoch(epochs[-1])
        out.unfinished.unlink(missing_ok=True)
        best_file, best_map = (out.best, best) if validation else (None, None)
        return TrainResult(out.last, best_file, best_map, self._spec.names, tuple(epochs), ())

    def _identity(self, *splits: Sequence[Sample]) -> str:
        """What must be the same for a run to be resumed. The number of epochs may change."""
        data = (ImageSet.of(samples, labelled=True).fingerprint for samples in splits)
        weights = sum(tensor.double().sum().item() for tensor in self._network.parameters())
        return repr((*data, asdict(self._spec), self._recipe[1:], self._seed, f"{weights:.8g}"))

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
        self._scaler.step(self._optimizer)
        self._scaler.update()
        return terms.detach().cpu()

    @torch.no_grad()
    def _validate(self, samples: Sequence[Sample]) -> float:
        self._network.eval()
        spec, found = self._spec, []
        for frame in prefetch(read_image, [sample.image for sample in samples], "Validating"):
            grid = self._grid_of(torch.from_numpy(float_input(frame, spec)).to(self._device))
            grid = grid.nan_to_num().cpu().numpy()
            found.append(decode(grid, spec, SCORING, frame.shape[1], frame.shape[0]))
        return mean_ap(found, truths_for(samples, spec.names)).all_point
