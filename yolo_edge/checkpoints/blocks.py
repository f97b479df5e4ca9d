"""The parts that the PyTorch projects' networks are made of. Depths come from the keys."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Iterator, Protocol

from torch import Tensor, nn

from yolo_edge.checkpoints.builder import Builder, changed_network
from yolo_edge.models.layers import ACTIVATIONS

PAPER_HALVING = -3  # the third convolution from the end has a stride of 2


class Block(Protocol):
    def layers(self, net: Builder) -> Iterator[nn.Module]: ...


@dataclass(frozen=True)
class Conv:
    """One convolution, by name."""

    conv: str
    norm: str | None = None
    activation: str = "linear"

    def layers(self, net: Builder) -> Iterator[nn.Module]:
        yield net.conv(self.conv)
        if self.norm:
            yield net.norm(self.norm)
        yield ACTIVATIONS[self.activation]()


@dataclass(frozen=True)
class Convs:
    """The convolutions of an `nn.Sequential`.

    Layers without weights leave gaps in its numbers: the activation, then, if `pools`, a 2x2
    pooling. Where each entry is a block, with its own activation, `parts` names what is inside.
    A pooling or a stride that would pass the dialect's grid is left out.
    """

    prefix: str
    activation: str = "leaky"
    pools: bool = False
    halving: int | None = None  # which convolution has a stride of 2
    parts: tuple[str, str] | None = None  # the suffixes of the convolution and its batch norm
    last_gap: int = 1

    def layers(self, net: Builder) -> Iterator[nn.Module]:
        suffix = self.parts[0] if self.parts else ""
        indices = net.numbered(self.prefix, suffix, dimensions=4)
        for position, index in enumerate(indices):
            halves = self.halving in (position, position - len(indices)) and net.may_halve
            yield net.conv(f"{self.prefix}.{index}{suffix}", stride=2 if halves else 1)
            norm = f"{self.prefix}.{f'{index}{self.parts[1]}' if self.parts else index + 1}"
            if net.has_norm(norm):
                yield net.norm(norm)
            gap = self.last_gap
            if index != indices[-1]:
                gap = indices[position + 1] - index - (0 if self.parts else 1 + net.has_norm(norm))
            if gap > 1 + self.pools:
                raise changed_network(
                    f"A layer without weights was added after {self.prefix}.{index}"
                )
            if gap:
                yield ACTIVATIONS[self.activation]()
            if gap == 2 and net.may_halve:
                yield net.pool()


@dataclass(frozen=True)
class Dense:
    """The linear layers of an `nn.Sequential`, with the activation between them."""

    prefix: str
    activation: str = "leaky"

    def layers(self, net: Builder) -> Iterator[nn.Module]:
        indices = net.numbered(self.prefix, "", dimensions=2)
        for index in indices:
            if index == indices[0]:
                yield nn.Flatten()
            yield net.linear(f"{self.prefix}.{index}")
            if net.has_norm(f"{self.prefix}.{index + 1}"):
                yield net.norm(f"{self.prefix}.{index + 1}")
            if index != indices[-1] and index + 1 not in indices:
                yield ACTIVATIONS[self.activation]()


@dataclass(frozen=True)
class Stage:
    """A run of torchvision's basic or bottleneck residual blocks."""

    prefix: str
    stride: int = 1
    dilation: int = 1

    def layers(self, net: Builder) -> Iterator[nn.Module]:
        for index in range(max(net.numbered(self.prefix, ".conv1", 4), default=0) + 1):
            yield self._block(net, f"{self.prefix}.{index}", 1 if index else self.stride)

    def _block(self, net: Builder, name: str, stride: int) -> nn.Module:
        before = net.channels, net.reduction
        shortcut = nn.Sequential()
        if f"{name}.downsample.0.weight" in net.state:
            shortcut.append(net.conv(f"{name}.downsample.0", stride))
            shortcut.append(net.norm(f"{name}.downsample.1"))
        net.channels, net.reduction = before
        branch = nn.Sequential()
        depth = 3 if f"{name}.conv3.weight" in net.state else 2
        for number in range(1, depth + 1):
            spatial = (stride, self.dilation) if number == depth - 1 else (1, 1)
            branch.append(net.conv(f"{name}.conv{number}", *spatial))
            branch.append(net.norm(f"{name}.bn{number}"))
            if number < depth:
                branch.append(nn.ReLU())
        return _Residual(branch, shortcut)


@dataclass(frozen=True)
class ResNet:
    """torchvision's, without its classifier. Put in an `nn.Sequential`, its parts are numbered."""

    prefix: str = ""
    numbered: bool = False

    def layers(self, net: Builder) -> Iterator[nn.Module]:
        names = "014567" if self.numbered else ("conv1", "bn1", *(f"layer{n}" for n in "1234"))
        conv, norm, *stages = (f"{self.prefix}.{name}".lstrip(".") for name in names)
        yield from Conv(conv, norm, "relu").layers(net)
        yield net.pool(3, padding=1)
        for stage, stride in zip(stages, (1, 2, 2, 2)):
            yield from Stage(stage, stride).layers(net)


class _Residual(nn.Module):
    def __init__(self, branch: nn.Module, shortcut: nn.Module) -> None:
        super().__init__()
        self.branch, self.shortcut = branch, shortcut

    def forward(self, features: Tensor) -> Tensor:
        summed: Tensor = self.branch(features) + self.shortcut(features)
        return summed.relu()
