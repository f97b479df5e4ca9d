"""The epochs."""

from __future__ import annotations

import time
from dataclasses import asdict
from typing import Sequence

import torch
from torch import Tensor

from yolo_edge.benchmarks.accuracy import SCORING, Data, truths_for
from yolo_edge.benchmarks.average_precision import mean_ap
from yolo_edge.data.dataset import Sample
from yolo_edge.data.images import read_image
from yolo_edge.data.prefetch import prefetch
from yolo_edge.errors import TrainingError
from yolo_edge.export.canonical import Canonical
from yolo_edge.export.checkpoint import darknet_encoding
from yolo_edge.models.checkpoint import save_checkpoint
from yolo_edge.models.loss import TERMS, yolo_loss
from yolo_edge.progress import say
from yolo_edge.runtime.decode import decode
from yolo_edge.runtime.preprocess import float_input
from yolo_edge.training.examples import Examples
from yolo_edge.training.outputs import Outputs
from yolo_edge.training.recipe import Recipe, enter_training, make_optimizer, rate_at
from yolo_edge.training.start import Start

LARGEST_GRADIENT = 10.0  # the paper's loss diverges on its first steps without a bound


class Trainer:
    def __init__(self, start: Start, recipe: Recipe, device: torch.device, seed: int) -> None:
        self._spec, self._recipe, self._device, self._seed = start.spec, recipe, device, seed
        encoding = darknet_encoding(start.network.architecture, start.spec.resize)
        self._grid_of = Canonical(start.network, encoding)
        self._network = start.network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._optimizer = make_optimizer(self._network, recipe)
        # Half precision pays only on tensor cores.
        self._mixed = device.type == "cuda" and torch.cuda.get_device_capability(device)[0] >= 7
        self._scaler = torch.amp.GradScaler(enabled=self._mixed)

    def run(self, samples: Sequence[Sample], validation: Sequence[Sample], out: Outputs) -> None:
        examples = Examples(samples, self._spec, self._recipe, self._seed)
        data = (Data.of(part, labelled=True).fingerprint for part in (samples, validation))
        weights = sum(tensor.double().sum().item() for tensor in self._network.parameters())
        identity = repr((*data, asdict(self._spec), self._recipe[1:], self._seed, f"{weights:.8g}"))
        done, best = 0, -1.0
        if state := out.load_state(identity):
            done, best = state["epochs"], state["best"]
            self._network.load_state_dict(state["network"])
            self._optimizer.load_state_dict(state["optimizer"])
            say(f"Resuming after epoch {done}, from {out.unfinished}.")
        for epoch in range(done, self._recipe.epochs):
            started = time.perf_counter()
            terms = self._train(examples, epoch)
            if terms is None:
                kept = f"{out.last} keeps epoch {epoch}" if epoch else "nothing was written"
                out.unfinished.unlink(missing_ok=True)  # it would only diverge again
                raise TrainingError(
                    f"The loss became NaN in epoch {epoch + 1}; {kept}. Train with a lower --lr."
                )
            line = f"Epoch {epoch + 1}/{self._recipe.epochs}: loss {sum(terms):.3f} ("
            line += ", ".join(f"{name} {value:.3f}" for name, value in zip(TERMS, terms))
            line += f"), {len(samples) / (time.perf_counter() - started):.1f} images/s"
            save_checkpoint(self._network, self._spec, out.last)
            if epoch == 0:
                out.discard_earlier_best()
            if validation:
                points = self._validate(validation)
                line += f", validation mAP {points:.2f}"
                if points > best:
                    best = points
                    save_checkpoint(self._network, self._spec, out.best)
            if epoch + 1 < self._recipe.epochs:
                parts = {"network": self._network, "optimizer": self._optimizer}
                state = {name: part.state_dict() for name, part in parts.items()}
                out.save_state(identity, {"epochs": epoch + 1, "best": best, **state})
            print(line, flush=True)
        out.unfinished.unlink(missing_ok=True)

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
