"""Small forks of known projects, written as ordinary torch code with those projects' keys."""

import torch
from torch import nn


class Unit(nn.Module):
    def __init__(self, inputs, outputs, size, stride=1):
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
        self.batchnorm = nn.BatchNorm2d(outputs)

    def forward(self, features):
        return nn.functional.leaky_relu(self.batchnorm(self.conv(features)), 0.1)


class NarrowAladdin(nn.Module):
    """Nine convolutions where the project has 24, and its own FC width and class count."""

    def __init__(self, classes=3, side=7):
        super().__init__()
        pooled = [m for _ in range(3) for m in (nn.MaxPool2d(2), Unit(8, 8, 3))]
        tail = Unit(8, 4, 1), Unit(4, 8, 3, 2), Unit(8, 8, 3), Unit(8, 6, 3)
        self.darknet = nn.Sequential(Unit(3, 8, 7, 2), *pooled, nn.MaxPool2d(2), *tail)
        self.fcs = nn.Sequential(
            nn.Flatten(),
            nn.Linear(6 * side**2, 40),
            nn.Dropout(0.5),
            nn.LeakyReLU(0.1),
            nn.Linear(40, side**2 * (classes + 10)),
        )

    def forward(self, image):
        return self.fcs(self.darknet(image))

    def grid(self, image):
        cells = self(image).reshape(7, 7, -1)
        boxes = cells[..., -10:].reshape(7, 7, 2, 5)
        boxes = torch.cat([boxes[..., 1:3], boxes[..., 3:] / 7, boxes[..., :1]], dim=3)
        return torch.cat([boxes.flatten(2), cells[..., :-10]], dim=2)


class Basic(nn.Module):
    def __init__(self, inputs, outputs, stride):
        super().__init__()
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False)
        self.bn1, self.bn2 = nn.BatchNorm2d(outputs), nn.BatchNorm2d(outputs)
        self.downsample = nn.Sequential()
        if stride > 1:
            self.downsample += nn.Sequential(
                nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs)
            )

    def forward(self, features):
        branch = self.bn2(self.conv2(self.bn1(self.conv1(features)).relu()))
        return (branch + self.downsample(features)).relu()


class NarrowPjh(nn.Module):
    """A ResNet 32 wide with stages of 1, 2, 1 and 1 blocks, a shorter neck and two classes."""

    def __init__(self):
        super().__init__()
        self.backbone, self.neck, self.head = nn.Sequential(), nn.Module(), nn.Module()
        parts = {
            "conv1": nn.Conv2d(3, 32, 7, 2, 3, bias=False),
            "bn1": nn.BatchNorm2d(32),
            "relu": nn.ReLU(),
            "maxpool": nn.MaxPool2d(3, 2, 1),
            "layer1": nn.Sequential(Basic(32, 32, 1)),
            "layer2": nn.Sequential(Basic(32, 32, 2), Basic(32, 32, 1)),
            "layer3": nn.Sequential(Basic(32, 32, 2)),
            "layer4": nn.Sequential(Basic(32, 32, 2)),
        }
        for name, part in parts.items():
            self.backbone.add_module(name, part)
        self.neck.convs = nn.ModuleList([nn.Module(), nn.Module()])
        for unit, size in zip(self.neck.convs, (1, 3)):
            conv = nn.Conv2d(32, 32, size, 1, size // 2, bias=False)
            unit.conv = nn.Sequential(conv, nn.BatchNorm2d(32), nn.LeakyReLU(0.1))
        self.head.detect = nn.Conv2d(32, 7, 1)

    def forward(self, image):
        mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
        features = self.backbone((image - mean) / std)
        for unit in self.neck.convs:
            features = unit.conv(features)
        return self.head.detect(features)

    def grid(self, image):
        cells = self(image)[0].permute(1, 2, 0)
        return torch.cat([cells[..., [1, 2, 3, 4, 0]].sigmoid(), cells[..., 5:].softmax(2)], dim=2)


def seeded(kind, *arguments):
    """With batch-norm statistics from real activations, so that the output follows the input."""
    torch.manual_seed(0)
    network = kind(*arguments)
    for module in network.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = 1.0
    side = 64 * (arguments[1] if len(arguments) > 1 else 7)
    with torch.no_grad():
        network(nn.functional.interpolate(torch.rand(2, 3, 28, 28), side, mode="bilinear"))
    return network.eval()
