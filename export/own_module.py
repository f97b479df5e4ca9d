"""A network that yolo-edge does not know. Run as a script, it saves untrained weights."""

import torch
from torch import Tensor, nn

SIDE, BOXES = 7, 2


class SmallYolo(nn.Module):
    def __init__(self, classes: int = 20) -> None:
        super().__init__()
        self.body = nn.Sequential()
        for inputs, outputs in ((3, 8), (8, 16), (16, 32), (32, 64), (64, 64)):
            self.body.extend(
                [nn.Conv2d(inputs, outputs, 3, 2, 1), nn.BatchNorm2d(outputs), nn.LeakyReLU(0.1)]
            )
        self.head = nn.Linear(64 * SIDE**2, SIDE**2 * (5 * BOXES + classes))

    def forward(self, image: Tensor) -> Tensor:
        outputs: Tensor = self.head(self.body(image).flatten(1))
        return outputs.reshape(len(image), SIDE, SIDE, -1)


if __name__ == "__main__":
    torch.manual_seed(0)
    torch.save(SmallYolo(classes=3).state_dict(), "own_module.pt")
