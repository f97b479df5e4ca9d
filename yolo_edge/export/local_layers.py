"""Local layers without the weights that only ever meet padding: 18% of YOLOv1's largest layer."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from yolo_edge.models.layers import LocallyConnected


def trim_local_layers(model: nn.Module) -> None:
    for parent in list(model.modules()):
        for name, child in list(parent.named_children()):
            if isinstance(child, LocallyConnected):
                setattr(parent, name, TrimmedLocal(child))


class TrimmedLocal(nn.Module):
    """A grouped 1x1 convolution for each kind of position: inside, on an edge, in a corner."""

    def __init__(self, whole: LocallyConnected) -> None:
        super().__init__()
        self.activation, self.filters = whole.activation, whole.layer.filters
        self.output_size = whole.rows, whole.columns
        pixels = torch.arange(1.0, whole.height * whole.width + 1)
        taps = whole.patches(pixels.reshape(1, 1, whole.height, whole.width))[0].long() - 1
        inside = taps >= 0
        assert whole.conv.bias is not None
        weights = whole.conv.weight.detach().reshape(len(taps), self.filters, -1, taps.shape[1])
        biases = whole.conv.bias.detach().reshape(len(taps), self.filters)
        self.convolutions, self.sources, kinds = nn.ModuleList(), [], []
        for count in sorted(set(inside.sum(1).tolist())):
            (positions,) = torch.nonzero(inside.sum(1) == count, as_tuple=True)
            groups, inputs = len(positions), count * weights.shape[2]
            conv = nn.Conv2d(
                groups * inputs, groups * self.filters, 1, groups=groups, device="meta"
            )
            kept = torch.empty(groups, self.filters, count, weights.shape[2])
            for group, position in zip(kept, positions):
                group.copy_(weights[position][:, :, inside[position]].transpose(1, 2))
            conv.weight = nn.Parameter(kept.reshape(-1, inputs, 1, 1), requires_grad=False)
            conv.bias = nn.Parameter(biases[positions].ravel(), requires_grad=False)
            self.convolutions.append(conv)
            self.sources.append(taps[positions][inside[positions]])
            kinds.append(positions)
        self.order = torch.cat(kinds).argsort()

    def forward(self, features: Tensor) -> Tensor:
        pixels = features.flatten(2)[0].T
        parts = [
            self.activation(conv(pixels[source].reshape(1, -1, 1, 1))).reshape(-1, self.filters)
            for conv, source in zip(self.convolutions, self.sources)
        ]
        return torch.cat(parts)[self.order].T.reshape(1, self.filters, *self.output_size)
