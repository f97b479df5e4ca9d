"""Giving a trained network other classes, each of which starts as a mix of the old ones."""

from __future__ import annotations

from contextlib import contextmanager
from dataclasses import replace
from typing import Iterator, NamedTuple, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from yolo_edge.datasets.sample import Sample
from yolo_edge.errors import ModelError
from yolo_edge.models.architecture import Connected, output_count
from yolo_edge.models.network import Network
from yolo_edge.progress import say
from yolo_edge.spec import ModelSpec
from yolo_edge.text import listed
from yolo_edge.training.examples import Examples
from yolo_edge.training.recipe import FINE_TUNING

RIDGE = 1.0
MOST_FITTED_IMAGES = 1000
SOFTMAX_MARGIN = 4.0  # what a softmax's input should be higher by for the right class
# How far one step of Adam may move the value of a class that the old ones explain nothing of.
NEW_CLASS_STEP = 0.1
SHARED_SHARE = 0.3  # of the fastest new class's rate
FEW_IMAGES_SHARE = 0.1  # any faster, and a few images undo more than they teach


class RowRates(NamedTuple):
    """Rows of the last layer that have a highest rate of their own, if it beats the recipe's."""

    rows: Tensor
    rates: Tensor


def shared_rate(rates: RowRates, has_few_images: bool) -> float:
    """The default for all else that learns. A new class may need new features, too."""
    rate = max([FINE_TUNING.rate, *(SHARED_SHARE * rates.rates).tolist()])
    return float(rate * FEW_IMAGES_SHARE if has_few_images else rate)


@contextmanager
def faster_rows(network: Network, rates: RowRates | None, usual: float) -> Iterator[None]:
    """Stretch the optimiser's step inside. For Adam, that is the same as a rate for each row."""
    if rates is None:
        yield
        return
    tensors = [parameter.detach() for parameter in network.layers[-1].parameters()]
    rows, own = (part.to(tensors[0].device) for part in rates)
    factors = (own / usual).clamp(min=1)
    before = [tensor[rows] for tensor in tensors]
    yield
    for tensor, old in zip(tensors, before):
        tensor[rows] = old.lerp(tensor[rows], factors.reshape(-1, *[1] * (old.ndim - 1)))


def change_classes(
    network: Network, spec: ModelSpec, old: Sequence[str], samples: Sequence[Sample]
) -> RowRates:
    """`spec` has the new classes. `old` is what the dataset calls each of the network's."""
    last = network.architecture.layers[-1]
    if not isinstance(last, Connected) or last.batch_norm:
        raise ModelError("Its classes can change only if its last layer is a plain connected one.")
    softmax, cells = network.architecture.softmax, spec.side**2
    mix = torch.tensor([[float(one == new.casefold()) for new in spec.names] for one in old])
    is_new = mix.sum(0) == 0
    if softmax:
        mix /= mix.sum(0).clamp(min=1)
    say(
        f"The last layer is made anew for {spec.classes} classes. It keeps the checkpoint's box "
        f"outputs, and these classes: {listed(np.array(spec.names)[~is_new.numpy()].tolist())}."
    )
    rates = RowRates(torch.zeros(0, dtype=torch.long), torch.zeros(0))
    if is_new.any():
        values, labels, input_size = _observe(network, spec, samples)
        wanted = nn.functional.one_hot(labels, spec.classes).float()[:, is_new]
        mix[:, is_new], unexplained = _fit(values, wanted * (SOFTMAX_MARGIN if softmax else 1))
        (new_ids,) = torch.nonzero(is_new, as_tuple=True)
        for index in new_ids.tolist():
            _say_mix(spec.names[index], mix[:, index], old)
        rows = spec.classes * torch.arange(cells)[:, None] + new_ids
        rates = RowRates(rows.ravel(), (unexplained * NEW_CLASS_STEP / input_size).repeat(cells))
    _mix_last_layer(network, last, mix)
    return rates


@torch.no_grad()
def _observe(
    network: Network, spec: ModelSpec, samples: Sequence[Sample]
) -> tuple[Tensor, Tensor, float]:
    """The old class values and the label at each object, and the last layer's mean input norm."""
    chosen = samples[:: -(-len(samples) // MOST_FITTED_IMAGES)]
    examples = Examples(chosen, spec, FINE_TUNING._replace(augmented=0), seed=0)
    net, values, labels, sizes = network.eval().architecture, [], [], []
    for images, targets in examples.epoch(0, "Matching classes"):
        inputs, present = network.layers[:-1](images), targets[..., 0] > 0
        outputs = network.layers[-1](inputs).flatten(1)[:, : net.side**2 * net.classes]
        values.append(outputs.reshape(*present.shape, -1)[present])
        labels.append(targets[present][:, 5].long())
        sizes.append(inputs.flatten(1).abs().sum(1))
    return torch.cat(values), torch.cat(labels), 1 + torch.cat(sizes).mean().item()


def _fit(values: Tensor, wanted: Tensor) -> tuple[Tensor, Tensor]:
    """Ridge regression, and the share of each new class that it leaves unexplained."""
    gram = values.T @ values + RIDGE * torch.eye(values.shape[1])
    mix = torch.linalg.solve(gram, values.T @ wanted)
    missed, whole = ((x * x).sum(0) + 1e-9 for x in (wanted - values @ mix, wanted))
    return mix, missed / whole


def _say_mix(name: str, shares: Tensor, old: Sequence[str]) -> None:
    largest = shares.topk(min(3, len(shares)))
    parts = (f"{share:.2f} x {old[index]}" for share, index in zip(*(x.tolist() for x in largest)))
    say(f"{name} starts as a mix of the old classes, mostly {', '.join(parts)}.")


def _mix_last_layer(network: Network, last: Connected, mix: Tensor) -> None:
    net, block, classes = network.architecture, network.layers[-1], mix.shape[1]
    cells, state = net.side**2, {}
    for name, before in block.get_submodule("linear").state_dict().items():
        by_class = before[: cells * net.classes].reshape(cells, net.classes, -1)
        mixed = (mix.T @ by_class).reshape(cells * classes, *before.shape[1:])
        state[name] = torch.cat([mixed, before[cells * net.classes :]])
    after = nn.Linear(*state["weight"].shape[::-1], device="meta")  # type: ignore[misc]
    after.load_state_dict(state, assign=True)
    block.add_module("linear", after)
    head = replace(last, outputs=output_count(net.side, net.boxes, classes))
    network.architecture = replace(net, layers=(*net.layers[:-1], head), classes=classes)
